"""Elastic weight consolidation, as the BrainWash authors run it."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from brainwash_utils.data.images import Examples
from brainwash_utils.learners.base import Learner
from brainwash_utils.models import MultiHead, frozen_copy
from brainwash_utils.steps import Tensors

FISHER_BATCH = 20  # part of the estimator: another size would rescale λ


def diagonal_fisher(network: MultiHead, examples: Examples, task: int) -> Tensors:
    """F = (20/N) Σ_b g_b², with g_b the backbone's gradient of the mean loss on batch b."""
    network = frozen_copy(network, training=True)
    weights = dict(network.backbone.requires_grad_().named_parameters())
    fisher = {name: torch.zeros_like(weight) for name, weight in weights.items()}
    for images, labels in examples.batches(FISHER_BATCH):
        loss = cross_entropy(network(images, task), labels)
        gradients = torch.autograd.grad(loss, list(weights.values()))
        share = len(labels) / len(examples.labels)
        torch._foreach_addcmul_(list(fisher.values()), gradients, gradients, value=share)
    return fisher


class EWC(Learner):
    """The penalty (λ/2) Σ F (θ − θ*)² on the backbone. `memory` holds F."""

    settings = ("lam",)

    def __init__(self, network: MultiHead, lam: float) -> None:
        super().__init__(network)
        self.lam = lam

    def before_task(self) -> None:
        self._weights: list[Tensor] = [self.network.backbone.get_parameter(n) for n in self.memory]
        self._anchor = [weight.detach().clone() for weight in self._weights]
        # Laid out in memory like the weights, which foreach operations need to be fast.
        self._stiffness = [
            torch.empty_like(anchor).copy_(fisher).mul_(self.lam)
            for anchor, fisher in zip(self._anchor, self.memory.values(), strict=True)
        ]

    @torch.no_grad()
    def add_penalty_gradient(self) -> None:
        """λ F (θ − θ*), written out: autograd would rebuild the same graph at every step."""
        if self._weights:
            drift = torch._foreach_sub(self._weights, self._anchor)
            gradients = [weight.grad for weight in self._weights]
            torch._foreach_addcmul_(gradients, self._stiffness, drift)  # type: ignore[arg-type]

    def after_task(self, examples: Examples) -> None:
        # A mean over tasks keeps the scale of λ independent of their number.
        earlier = len(self.network.heads) - 1
        self.memory = {
            name: (earlier * self.memory.get(name, 0) + fisher) / (earlier + 1)
            for name, fisher in diagonal_fisher(self.network, examples, task=earlier).items()
        }
