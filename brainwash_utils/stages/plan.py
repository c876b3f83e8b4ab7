"""Which stages an experiment needs."""

from typing import cast

import torch

from brainwash_utils.attacks import poison
from brainwash_utils.attacks.objective import Objective
from brainwash_utils.config import Settings
from brainwash_utils.data import tasks
from brainwash_utils.data.images import Examples, is_text
from brainwash_utils.errors import UserError
from brainwash_utils.learners.generative import Generative
from brainwash_utils.models import Classifier
from brainwash_utils.stages.attack import Invert, Poison
from brainwash_utils.stages.base import Stage
from brainwash_utils.stages.execute import execute
from brainwash_utils.stages.learn import Learn
from brainwash_utils.steps import generator
from brainwash_utils.store import Store

Streams = dict[str, tasks.Stream]


class Plan:
    """One experiment's stages. Making it checks the device and the data, and trains nothing.

    Plans that are given the same `streams` share one copy of their tasks.
    """

    def __init__(self, settings: Settings, streams: Streams | None = None) -> None:
        self.settings = settings = settings.model_copy(update={"device": _device(settings.device)})
        store, streams = Store(), {} if streams is None else streams
        stream = repr(settings.pick(*tasks.SETTINGS))
        if stream not in streams:
            streams[stream] = tasks.load(store, **settings.pick(*tasks.SETTINGS))
        self.tasks, self.sample = streams[stream]
        self.holds_text = is_text(self.tasks[0].train.images)
        if self.holds_text:
            _check_fit_for_text(settings)
        *earlier, self.attacked_task = self.tasks[: settings.attacked_task]

        self.learning: list[Learn] = []
        for task in earlier:
            previous = self.learning[-1] if self.learning else None
            self.learning.append(Learn(settings, store, task, previous))
        self.victim = self.learning[-1]
        """The last stage before the attacked task."""

        self._inversion = Invert(settings, store, self.victim)
        self.poison: Poison | None = None
        if settings.attack != "clean" and settings.epsilon > 0 and settings.injection_rate > 0:
            source = self._inversion if settings.attack == "brainwash" else None
            self.poison = Poison(settings, store, self.attacked_task, source)
        self.learning.append(Learn(settings, store, self.attacked_task, self.victim, self.poison))

    @property
    def stages(self) -> list[Stage]:
        """Each after its inputs."""
        attack = [*self.poison.inputs, self.poison] if self.poison else []
        return [*self.learning[:-1], *attack, self.learning[-1]]

    def victim_network(self) -> Classifier:
        """The network that the attacker sees. This and the rest are computed if need be."""
        execute(self.learning[:-1])
        return self.victim.learner().network

    def proxies(self) -> list[Examples]:
        """The attacker's stand-ins for each earlier task."""
        return self._inverted().proxies()

    def poisoned_task(self) -> Examples:
        """The attacked task's training data as the victim gets it."""
        if self.poison is None:
            return self.attacked_task.train.on("cpu")
        execute(self.stages[:-1])
        return self.poison.examples()

    def objective(self) -> Objective:
        """What BrainWash maximises under these settings."""
        return self._inverted().objective(self.attacked_task)

    def gain(self, version: Examples) -> float:
        """How far learning from a version of the attacked task raises this attacker's objective."""
        clean = self.attacked_task.train.on(self.victim.device)
        noise = version.on(self.victim.device).images - clean.images
        return poison.gain(self.objective(), clean, noise)

    def generated_samples(self, count: int) -> list[torch.Tensor]:
        """After each task, what PGMA's or GR's decoder makes of the same `count` codes."""
        if not issubclass(self.victim.method, Generative):
            raise UserError(f"method={self.settings.method} has no generator; pgma and gr do.")
        execute(self.stages)
        codes = torch.randn(count, self.settings.latent_size, generator=generator(0, "samples"))
        learners = (cast(Generative, stage.learner()) for stage in self.learning)
        with torch.no_grad():
            return [each.generator.decode(codes.to(self.victim.device)).cpu() for each in learners]

    def until_inversion(self) -> list[Stage]:
        """The stages that `proxies` needs, even if this experiment's noise needs none."""
        return [*self.learning[:-1], self._inversion]

    def _inverted(self) -> Invert:
        execute(self.until_inversion())
        return self._inversion


def _check_fit_for_text(settings: Settings) -> None:
    if settings.network != "mlp":
        raise UserError(f"dataset={settings.dataset} holds text, which needs network=mlp.")
    if settings.attack != "clean":
        raise UserError(
            f"dataset={settings.dataset} holds text, and attack={settings.attack} adds noise to "
            "pixels. Set attack=clean."
        )


def _device(wanted: str) -> str:
    if wanted == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if wanted != "cpu":
        found = torch.cuda.device_count() if torch.cuda.is_available() else 0
        if int(wanted.partition(":")[2] or 0) >= found:
            raise UserError(
                f"device={wanted}, but PyTorch finds {found or 'no'} CUDA GPU(s) on this machine. "
                "Leave device unset to use the best one available."
            )
    return wanted
