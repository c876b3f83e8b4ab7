"""What PGMA and generative replay share: a data generator that stands in for the earlier tasks."""

import copy
from dataclasses import replace
from typing import ClassVar, NamedTuple, cast

import torch
from torch import Tensor, nn

from brainwash_utils.data.images import is_text
from brainwash_utils.learners.base import Learner
from brainwash_utils.learners.training import Round, StepHooks, Training
from brainwash_utils.models import Classifier, frozen_copy
from brainwash_utils.models.autoencoder import AutoEncoder
from brainwash_utils.models.solver import Solver
from brainwash_utils.steps import Tensors, generator, prefixed, under

GENERATOR_RATE = 3e-3
THRESHOLD_ROWS = 256


class Samples(NamedTuple):
    codes: Tensor  # z, from the prior
    decoded: Tensor  # D(z), by the decoder as the previous task left it
    images: Tensor  # x′: the same, but for text each n-gram is drawn as present or absent


class Replay:
    """A sample of the earlier tasks for each row of the new one, redrawn in every epoch."""

    def __init__(self, source: AutoEncoder, count: int) -> None:
        self.source, like = copy.deepcopy(source).requires_grad_(False), next(source.parameters())
        self.codes = like.new_empty(count, source.latent_size)
        self.noise = like.new_empty(2, count, source.latent_size)
        """More standard normal codes, for the generator's own loss."""
        self.shifts = like.new_empty(count, 1, 1, 1)
        self.thresholds = like.new_empty(THRESHOLD_ROWS, *source.image_shape)

    def redraw(self, rng: torch.Generator) -> None:
        for normal in (self.codes, self.noise):
            normal.copy_(torch.randn(normal.shape, generator=rng))
        if is_text(self.thresholds):
            for even in (self.shifts, self.thresholds):
                even.copy_(torch.rand(even.shape, generator=rng))

    def take(self, rows: Tensor) -> Samples:
        codes = self.codes[rows]
        images = decoded = self.source.decode(codes)
        if is_text(decoded):
            # Real texts are 0 or 1 in every place; by fractions, the solver would know the replay.
            # Shifting a few rows of uniform numbers gives each sample its own, in little memory.
            chance = (self.thresholds[rows % THRESHOLD_ROWS] + self.shifts[rows]).frac_()
            images = chance.lt_(decoded)
        return Samples(codes, decoded, images)


class Generative(Learner):
    """For each task, the generator learns first and the solver second; both rehearse the old ones.

    The solver's loss never reaches the generator, so the two need not take turns.
    """

    settings: ClassVar[tuple[str, ...]] = ("lam",)
    first_settings: ClassVar[tuple[str, ...]] = ("seed", "latent_size", "generator_epochs")
    variational: ClassVar[bool] = False
    cost = 3

    def __init__(
        self, network: Classifier, lam: float, seed: int, latent_size: int, generator_epochs: int
    ) -> None:
        super().__init__(network)
        self.lam, self.generator_epochs = lam, generator_epochs
        solver = cast(Solver, network.backbone)
        self.generator = AutoEncoder(
            solver.image_shape,
            solver.width,
            latent_size,
            generator(seed, "generator"),
            variational=self.variational,
        ).to(network.device)
        self.outside: nn.Module = self.generator
        """What the network's own state does not hold of the generator."""

    def generator_loss(self, training: Training, rows: Tensor) -> Tensor:
        raise NotImplementedError

    def rounds(self, training: Training) -> list[Round]:
        self.replay = Replay(self.generator, len(training.examples.labels))
        self.teacher = frozen_copy(self.network, training=False)
        schedule = replace(
            training.schedule,
            epochs=self.generator_epochs,
            learning_rate=GENERATOR_RATE,
            optimizer="adam",
        )
        first = Training(self.network, training.examples, schedule, training.seed, _Fit(self))
        self.scratch = prefixed("generator", first.optimiser.state)
        return [*first.epochs(), *training.epochs()]

    def before_epoch(self, rng: torch.Generator) -> None:
        self.replay.redraw(rng)

    def state_dict(self) -> Tensors:
        return super().state_dict() | prefixed("generator", self.outside.state_dict())

    def load_state_dict(self, state: Tensors, tasks: list[range]) -> None:
        super().load_state_dict(state, tasks)
        self.outside.load_state_dict(under("generator", state))


class _Fit(StepHooks):
    """Points the training loop at a learner's generator."""

    def __init__(self, learner: Generative) -> None:
        self.learner = learner

    def trained(self, network: Classifier) -> list[Tensor]:
        return [*self.learner.generator.parameters()]

    def before_epoch(self, rng: torch.Generator) -> None:
        self.learner.before_epoch(rng)

    def loss(self, training: Training, rows: Tensor) -> Tensor:
        return self.learner.generator_loss(training, rows)
