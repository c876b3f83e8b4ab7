"""The one training loop: SGD on a backbone and its newest head."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils import clip_grad_norm_, get_total_norm

from brainwash_utils.data.images import Examples, batch_slices
from brainwash_utils.errors import DivergedError
from brainwash_utils.graphs import replayed
from brainwash_utils.models import MultiHead
from brainwash_utils.steps import generator

Round = Callable[[], None]
"""A piece of work, such as an epoch, after which a checkpoint can be saved."""


@dataclass(frozen=True)
class Schedule:
    """The defaults are the BrainWash authors' plain SGD."""

    epochs: int = 20
    batch_size: int = 16
    learning_rate: float = 0.01
    max_gradient_norm: float | None = 100.0
    momentum: float = 0.0
    weight_decay: float = 0.0
    penalty: Literal["explicit", "implicit"] = "explicit"


class StepHooks:
    """What a method may do in each step. A GPU replays these, so they update tensors in place."""

    def add_penalty_gradient(self) -> None:
        """Hook: add the gradient of the method's penalty (Eq. 5) to that of the batch's loss."""

    def after_step(self) -> None:
        """Hook: the weights have moved, and still hold the gradient that moved them."""


class Training:
    """One network learning one task."""

    def __init__(
        self,
        network: MultiHead,
        examples: Examples,
        schedule: Schedule,
        seed: int,
        method: StepHooks | None = None,
    ) -> None:
        self.network, self.examples, self.schedule = network.train(), examples, schedule
        self.seed, self.method = seed, method or StepHooks()
        self.task = len(network.heads) - 1
        self.weights = [*network.backbone.parameters(), *network.heads[-1].parameters()]
        self.velocity = [torch.zeros_like(w) for w in self.weights] if schedule.momentum else []

    def epochs(self) -> list[Round]:
        step = replayed(self.step, self.network.device)
        return [partial(self._epoch, number, step) for number in range(self.schedule.epochs)]

    def step(self, rows: Tensor) -> None:
        images, labels = self.examples.take(rows)
        cross_entropy(self.network(images, self.task), labels).backward()
        with torch.no_grad():
            self.method.add_penalty_gradient()
            if self.schedule.max_gradient_norm:
                clip_grad_norm_(self.weights, self.schedule.max_gradient_norm)
            self._descend()
            self.method.after_step()
        for weight in self.weights:
            weight.grad = None

    def _descend(self) -> None:
        # torch.optim would add two seconds of imports to every process.
        schedule, direction = self.schedule, gradients(self.weights)
        if schedule.weight_decay:
            torch._foreach_add_(direction, [*self.weights], alpha=schedule.weight_decay)
        if schedule.momentum:
            torch._foreach_mul_(self.velocity, schedule.momentum)
            torch._foreach_add_(self.velocity, direction)
            direction = self.velocity
        torch._foreach_add_([*self.weights], direction, alpha=-schedule.learning_rate)

    def _epoch(self, number: int, step: Callable[[Tensor], None]) -> None:
        shuffle = generator(self.seed, "order", self.task, number)
        order = torch.randperm(len(self.examples.labels), generator=shuffle).to(self.network.device)
        for rows in batch_slices(len(order), self.schedule.batch_size):
            step(order[rows])
        state = [t for t in self.network.state_dict().values() if t.is_floating_point()]
        if not get_total_norm(state).isfinite():
            raise DivergedError(
                f"Training diverged in epoch {number + 1} of task {self.task + 1}. "
                "Lower lam, lam_aux or learning_rate."
            )


def gradients(weights: Sequence[Tensor]) -> list[Tensor]:
    return [weight.grad for weight in weights]  # type: ignore[misc]
