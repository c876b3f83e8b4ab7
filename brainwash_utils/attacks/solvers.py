"""Two ways to climb the objective: the literal recipe, and a fast one.

`progress` is the share of the passes already made.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.linalg import vector_norm

from brainwash_utils.attacks.objective import Draw, Objective, Weights, poisoned
from brainwash_utils.data.images import Examples
from brainwash_utils.steps import cosine_decay

Batches = Iterable[tuple[Examples, Tensor]]
"""Clean batches, each with its current noise."""
Aim = Callable[[Batches, float, torch.Generator], Iterator[Tensor]]
"""What an attack climbs: from one pass's batches and the progress, to each noise's gradient."""


class Exact:
    """Differentiate through the unrolled steps, in fixed batches, and move 0.005 by the sign."""

    momentum = 0.0

    def order(self, count: int, rng: torch.Generator) -> Tensor:
        return torch.arange(count)

    def step_size(self, epsilon: float, progress: float) -> float:
        return 0.005

    def gradients(
        self, objective: Objective, batches: Batches, progress: float, rng: torch.Generator
    ) -> Iterator[Tensor]:
        for clean, noise in batches:
            gradient = objective.noise_gradient(objective.draw(rng), clean, noise)
            # A clamped pixel has no gradient. Versions of torch disagree on one right at the edge.
            pixels = poisoned(clean, noise).images
            yield gradient * ((pixels > 0) & (pixels < 1))


@dataclass(frozen=True)
class Fast:
    """First-order passes only, for one unrolled step.

    With v the gradient of the outer loss at the stepped weights, the noise's gradient is
    −rate · ∇ₓ⟨∇θ L(x, θ), v⟩. The inner product is a derivative along v, so a central difference
    gives it without a second-order pass. The difference is wide enough to flip ReLU gates: that
    smooths the objective, and lets the steps be far longer than the exact gradient allows. It
    narrows as the passes go by, so that the last ones climb something close to the true objective.
    """

    first_width: float = 0.15  # h, along the unit vector
    narrowing: float = 0.2  # h shrinks geometrically to this share of the first
    batches_per_direction: int = 6  # v changes slowly, so batches share it
    first_step: float = 0.15  # as a share of ε; it decays to zero
    momentum: float = 0.7

    def order(self, count: int, rng: torch.Generator) -> Tensor:
        """New batches in every pass, so that an image's noise does not rely on its batch-mates."""
        return torch.randperm(count, generator=rng)

    def step_size(self, epsilon: float, progress: float) -> float:
        return self.first_step * epsilon * cosine_decay(progress)

    def gradients(
        self, objective: Objective, batches: Batches, progress: float, rng: torch.Generator
    ) -> Iterator[Tensor]:
        width = self.first_width * self.narrowing**progress
        for index, (clean, noise) in enumerate(batches):
            if index % self.batches_per_direction == 0:
                behind, ahead = self.probes(objective, clean, noise, width, rng)
            batch = poisoned(clean, noise)
            yield objective.input_gradient(behind, batch) - objective.input_gradient(ahead, batch)

    def probes(
        self,
        objective: Objective,
        clean: Examples,
        noise: Tensor,
        width: float,
        rng: torch.Generator,
    ) -> tuple[Weights, Weights]:
        """The victim's weights, moved a little against v and a little along it."""
        if objective.unrolled_steps != 1:
            raise ValueError("More than one unrolled step needs the exact solver.")
        draw = objective.draw(rng)
        weights, v = [*draw.weights], [*self.direction(objective, draw, clean, noise)]
        with torch.no_grad():
            length = vector_norm(torch.stack(torch._foreach_norm(v))).clamp_min(1e-30)
            offset = torch._foreach_mul(v, width / length)
            return torch._foreach_sub(weights, offset), torch._foreach_add(weights, offset)

    def direction(
        self, objective: Objective, draw: Draw, clean: Examples, noise: Tensor
    ) -> Weights:
        """v: where the poison should steer the weights."""
        return objective.outer_gradient(draw, clean, noise)


SOLVERS: dict[str, Exact | Fast] = {"fast": Fast(), "exact": Exact()}
