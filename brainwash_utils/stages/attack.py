"""The attacker's stages: invert the victim, then poison the next task."""

from typing import cast

from brainwash_utils.attacks import poison
from brainwash_utils.attacks.choice import noise_for, objective_for
from brainwash_utils.attacks.inversion import decoded, invert
from brainwash_utils.attacks.objective import Objective, poisoned
from brainwash_utils.config import Settings
from brainwash_utils.data.images import Examples
from brainwash_utils.data.tasks import Task
from brainwash_utils.errors import UserError
from brainwash_utils.learners.generative import Generative
from brainwash_utils.stages.base import Stage
from brainwash_utils.stages.learn import Learn, Tampering
from brainwash_utils.steps import Loop, Tensors, prefixed, under
from brainwash_utils.store import Info, Store


class Invert(Stage):
    """Proxies for every task that the victim has learnt."""

    kind = "invert"
    version = 1

    def __init__(self, settings: Settings, store: Store, victim: Learn) -> None:
        self.victim, self.task, self.inputs = victim, victim.task, [victim]
        self.batch_size = settings.proxies_per_task
        self.label = f"invert {len(victim.seen)} task(s), {settings.inversion}"
        optimised = settings.inversion in ("regularized", "plain")
        images = len(victim.seen) * settings.proxies_per_task
        self.work = 0.7 * images * settings.inversion_steps if optimised else images
        super().__init__(
            settings,
            store,
            **settings.pick("inversion", "proxies_per_task"),
            **settings.pick("inversion_steps") if optimised else {},
            victim=victim.key,
        )

    def compute(self, loop: Loop) -> tuple[Tensors, Info]:
        settings = self.settings
        if settings.inversion == "real":  # the ablation that breaks the threat model on purpose
            first = slice(settings.proxies_per_task)
            proxies = [task.train.take(first).on("cpu") for task in self.victim.seen]
        elif settings.inversion == "decoder":
            victim = cast(Generative, self.victim.learner())
            decode, count = victim.generator.decode, settings.proxies_per_task
            proxies = decoded(victim.network, decode, settings.latent_size, count, settings.seed)
        else:
            proxies = invert(
                self.victim.learner().network,
                self.task.shape,
                settings.proxies_per_task,
                settings.inversion_steps,
                regularized=settings.inversion == "regularized",
                seed=settings.seed,
                loop=loop,
            )
        tensors: Tensors = {}
        for task, proxy in enumerate(proxies):
            tensors |= prefixed(str(task), proxy._asdict())
        return tensors, {}

    def proxies(self) -> list[Examples]:
        tensors, tasks = self.tensors, range(len(self.victim.seen))
        return [Examples(**under(str(task), tensors)).on(self.device) for task in tasks]

    def objective(self, task: Task) -> Objective:
        """What to maximise, with these proxies, when poisoning `task`."""
        network, classes = self.victim.learner().network, len(task.class_names)
        return objective_for(self.settings, network, self.proxies(), classes)


class Poison(Tampering):
    """Noise for one task: crafted against the proxies' victim, or a control if there are none."""

    kind = "poison"
    version = 1

    def __init__(self, settings: Settings, store: Store, task: Task, source: Invert | None) -> None:
        self.task, self.source, self.inputs = task, source, [source] if source else []
        self.batch_size, count = settings.attack_batch_size, len(task.train.labels)
        self.rows = poison.injected_rows(count, settings.injection_rate, settings.seed)
        self.label = f"{settings.condition} noise, epsilon={settings.epsilon:.3g}"
        self.work = 1
        recipe = {} if settings.attack == "uniform" else settings.pick_changed("attack")
        if source:
            if len(self.rows) < 2:
                raise UserError(
                    f"injection_rate={settings.injection_rate} leaves {len(self.rows)} of the "
                    f"task's {count} images to poison, and attack={settings.attack} needs two."
                )
            recipe |= {"proxies": source.key, "eta": settings.caution}
            recipe |= settings.pick("passes", "attack_batch_size")
            cost = 0.9 if settings.attack in ("statistics", "combined") else 0.0
            if settings.attack != "statistics":  # which alone takes no step on the weights
                cost += 1.5 if settings.solver == "fast" else 4.5 * settings.unrolled_steps
                recipe |= settings.pick("solver", "unrolled_steps")
                recipe |= {} if task.shared_classes else settings.pick("attack_head")
                for name in ("noise_step", "probe_width") if settings.solver == "fast" else ():
                    recipe |= settings.pick_changed(name)
            images = len(self.rows) if settings.attack == "brainwash" else count
            self.work = cost * images * settings.passes
        super().__init__(
            settings,
            store,
            **recipe,
            epsilon=settings.epsilon,
            injected=len(self.rows),
            train=task.fingerprints["train"],
        )

    def compute(self, loop: Loop) -> tuple[Tensors, Info]:
        task = self.task.train.on(self.device)
        objective = self.source.objective(self.task) if self.source else None
        return {"noise": noise_for(self.settings, objective, task, self.rows, loop)}, {}

    def examples(self) -> Examples:
        """The task as the victim gets it. The pixels stay floats: 8 bits would round the noise."""
        return poisoned(self.task.train.on("cpu"), self.tensors["noise"])
