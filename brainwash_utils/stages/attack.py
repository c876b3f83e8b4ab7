"""The attacker's stages: invert the victim, then poison the next task."""

from typing import cast

import torch

from brainwash_utils.attacks import poison
from brainwash_utils.attacks.inversion import decoded, invert
from brainwash_utils.attacks.objective import Objective, poisoned
from brainwash_utils.attacks.solvers import SOLVERS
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
        settings = self.settings
        return Objective(
            self.victim.learner().network,
            self.proxies(),
            len(task.class_names),
            eta=settings.caution,
            unrolled_steps=settings.unrolled_steps,
            batch_size=settings.attack_batch_size,
            fresh_heads=settings.attack_head == "fresh",
            seed=settings.seed,
        )


class Poison(Tampering):
    """Noise for one task: crafted against the proxies' victim, or uniform if there are none."""

    kind = "poison"
    version = 1

    def __init__(self, settings: Settings, store: Store, task: Task, source: Invert | None) -> None:
        self.task, self.source, self.inputs = task, source, [source] if source else []
        self.batch_size = settings.attack_batch_size
        self.rows = poison.injected_rows(
            len(task.train.labels), settings.injection_rate, settings.seed
        )
        self.label = (
            f"{settings.mode if source else 'uniform'} noise, epsilon={settings.epsilon:.3g}"
        )
        self.work, crafting = 1, {}
        if source:
            if len(self.rows) < 2:
                raise UserError(
                    f"injection_rate={settings.injection_rate} leaves {len(self.rows)} of the "
                    f"task's {len(task.train.labels)} images to poison, and BrainWash needs two."
                )
            cost = 1.5 if settings.solver == "fast" else 4.5 * settings.unrolled_steps
            self.work = cost * len(self.rows) * settings.passes
            crafting = {"proxies": source.key, "eta": settings.caution} | settings.pick(
                "solver", "passes", "unrolled_steps", "attack_batch_size"
            )
            if not task.shared_classes:
                crafting |= settings.pick("attack_head")
        super().__init__(
            settings,
            store,
            **crafting,
            epsilon=settings.epsilon,
            injected=len(self.rows),
            train=task.fingerprints["train"],
        )

    def compute(self, loop: Loop) -> tuple[Tensors, Info]:
        settings, touched = self.settings, self.task.train.take(self.rows).on(self.device)
        if self.source is None:
            noise = poison.uniform_noise(touched.images, settings.epsilon, settings.seed)
        else:
            solver = SOLVERS[settings.solver]
            noise = poison.brainwash(
                self.source.objective(self.task),
                touched,
                settings.epsilon,
                settings.passes,
                solver,
                settings.seed,
                loop,
            )
        whole = torch.zeros(self.task.train.images.shape)
        return {"noise": whole.index_copy_(0, self.rows, noise.cpu())}, {}

    def examples(self) -> Examples:
        """The task as the victim gets it. The pixels stay floats: 8 bits would round the noise."""
        return poisoned(self.task.train.on("cpu"), self.tensors["noise"])
