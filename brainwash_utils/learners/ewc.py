"""Elastic weight consolidation, as the BrainWash authors run it."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from brainwash_utils.data.images import Examples
from brainwash_utils.learners.regulariser import IMPORTANCE_BATCH, Regulariser, mean_over_batches
from brainwash_utils.learners.training import Training
from brainwash_utils.models import Classifier
from brainwash_utils.steps import Tensors


def diagonal_fisher(
    network: Classifier, examples: Examples, batch_size: int = IMPORTANCE_BATCH
) -> Tensors:
    """F = (20/N) Σ_b g_b², with g_b the gradient of the newest task's mean loss on batch b."""

    def loss(network: Classifier, batch: Examples) -> Tensor:
        return cross_entropy(network(batch.images, task=-1), batch.labels)

    return mean_over_batches(network, examples, loss, squared=True, batch_size=batch_size)


class EWC(Regulariser):
    """A weight matters if the loss was sensitive to it: (λ/2) Σ F (θ − θ*)²."""

    def after_task(self, training: Training) -> None:
        # A mean over tasks keeps the scale of λ independent of their number.
        earlier = training.task
        for name, fisher in diagonal_fisher(self.network, training.examples).items():
            self.memory[name] = (earlier * self.memory.get(name, 0) + fisher) / (earlier + 1)
