"""What the regularisers share: springs that tie the trunk's weights to an anchor."""

from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor, nn

from brainwash_utils.data.images import Examples
from brainwash_utils.graphs import replayed
from brainwash_utils.learners.base import Learner
from brainwash_utils.learners.optimisers import gradients
from brainwash_utils.learners.training import Training
from brainwash_utils.models import Classifier, frozen_copy
from brainwash_utils.steps import Tensors

IMPORTANCE_BATCH = 20  # part of the estimators: another size would rescale λ


class Springs:
    """The penalty (λ/2) Σ importance · (θ − anchor)². It is slack until `tighten` is called."""

    def __init__(self, training: Training, anchor: list[Tensor]) -> None:
        trunk = training.network.trunk
        self.weights: list[Tensor] = list(trunk.parameters())
        self.anchor, self.stiffness = anchor, zeros_like(trunk)
        self.schedule = training.schedule

    def tighten(self, lam: float, importance: Tensors) -> None:
        for name, stiffness in self.stiffness.items():
            stiffness.copy_(importance[name]).mul_(lam)
            if self.schedule.penalty == "implicit":
                # A step overshoots the anchor where rate · stiffness > 1, and swings ever wider
                # past 2. This makes it the implicit Euler step, which never does.
                stiffness.div_(1 + self.schedule.learning_rate * stiffness)

    def add_gradient(self) -> None:
        """λ · importance · (θ − anchor), written out: autograd would rebuild it at every step."""
        drift = torch._foreach_sub(self.weights, self.anchor)
        torch._foreach_addcmul_(gradients(self.weights), list(self.stiffness.values()), drift)


class Regulariser(Learner):
    """From the second task on, springs pull the weights back to where the previous task left them.

    A method says how much each weight matters: in `memory`, or by overriding `importance`.
    """

    settings: ClassVar[tuple[str, ...]] = ("lam",)

    def __init__(self, network: Classifier, lam: float) -> None:
        super().__init__(network)
        self.lam = lam
        self.springs: list[Springs] = []

    def importance(self) -> Tensors:
        return self.memory

    def before_task(self, training: Training) -> None:
        if training.task > 0:
            anchor = [weight.detach().clone() for weight in self.network.trunk.parameters()]
            self.springs = [Springs(training, anchor)]
            self.springs[0].tighten(self.lam, self.importance())

    def add_penalty_gradient(self) -> None:
        for springs in self.springs:
            springs.add_gradient()


def zeros_like(trunk: nn.Module) -> Tensors:
    """Laid out in memory like the weights, which foreach operations need to be fast."""
    return {name: torch.zeros_like(weight) for name, weight in trunk.named_parameters()}


def mean_over_batches(
    network: Classifier,
    examples: Examples,
    loss: Callable[[Classifier, Examples], Tensor],
    *,
    squared: bool,
    batch_size: int = IMPORTANCE_BATCH,
) -> Tensors:
    """The mean size, squared or absolute, of the trunk's gradient over consecutive batches."""
    network = frozen_copy(network, training=True)
    weights = list(network.trunk.requires_grad_().parameters())
    mean = zeros_like(network.trunk)

    def add(batch: Examples) -> None:
        gradient = torch.autograd.grad(loss(network, batch), weights)
        factor = gradient if squared else torch._foreach_sign(gradient)
        share = len(batch.labels) / len(examples.labels)
        torch._foreach_addcmul_(list(mean.values()), gradient, factor, value=share)

    add = replayed(add, network.device)
    for batch in examples.batches(batch_size):
        add(batch)
    return mean
