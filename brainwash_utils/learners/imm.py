"""Incremental moment matching."""

import torch

from brainwash_utils.data.images import Examples
from brainwash_utils.learners.ewc import diagonal_fisher
from brainwash_utils.learners.regulariser import Regulariser
from brainwash_utils.learners.training import Training
from brainwash_utils.models import Classifier
from brainwash_utils.steps import Tensors, generator, under

FISHER_BATCH = 100
FISHER_FLOOR = 1e-8  # so that a weight that no task uses gets the plain mean


class IMM(Regulariser):
    """Each task starts from the last one's own weights θ_k, held by λ‖θ − θ_k‖², and is merged in.

    The network that predicts is Σ α_k F_k θ_k / Σ α_k F_k. `merge="mean"` has every F_k = 1, and
    `"mode"` the Fisher information. The newest α is `newest_weight`, and the others are 1.
    """

    settings = ("lam", "newest_weight")
    first_settings = ("merge",)

    def __init__(self, network: Classifier, lam: float, newest_weight: float, merge: str) -> None:
        super().__init__(network, lam)
        self.newest_weight, self.merge = newest_weight, merge

    def importance(self) -> Tensors:
        return {name: torch.full_like(w, 2) for name, w in under("latest", self.memory).items()}

    def before_task(self, training: Training) -> None:
        if training.task > 0:
            self.network.trunk.load_state_dict(under("latest", self.memory))
        super().before_task(training)

    def after_task(self, training: Training) -> None:
        trunk, memory = self.network.trunk, self.memory
        fisher = sampled_fisher(training) if self.merge == "mode" else {}
        merged = {}
        for name, weight in trunk.state_dict().items():
            latest = weight.clone()
            trust = fisher[name] + FISHER_FLOOR if fisher else torch.ones_like(latest)
            # Two running sums stand for all the earlier θ_k, so memory does not grow with tasks.
            total, weights = memory.get(f"sum.{name}", 0), memory.get(f"trust.{name}", 0)
            newest = self.newest_weight * trust
            merged[name] = (total + newest * latest) / (weights + newest)
            sums = {"latest": latest, "sum": total + trust * latest, "trust": weights + trust}
            memory |= {f"{part}.{name}": tensor for part, tensor in sums.items()}
        if training.task > 0:
            trunk.load_state_dict(merged)


def sampled_fisher(training: Training) -> Tensors:
    """The squared gradient of a batch's mean loss, for labels drawn from the network's answers."""
    images, network = training.examples.images, training.network
    with torch.no_grad():
        chances = torch.cat([network(x, -1).softmax(dim=1) for x in images.split(1024)])
    rng = generator(training.seed, "fisher", training.task)
    labels = chances.cpu().multinomial(1, generator=rng).flatten().to(images.device)
    return diagonal_fisher(network, Examples(images, labels), FISHER_BATCH)
