"""Memory aware synapses, as the BrainWash authors run it."""

from torch import Tensor
from torch.linalg import vector_norm

from brainwash_utils.data.images import Examples
from brainwash_utils.learners.regulariser import Regulariser, mean_over_batches
from brainwash_utils.learners.training import Training
from brainwash_utils.models import Classifier


class MAS(Regulariser):
    """A weight matters if the size of the output was sensitive to it: (λ/2) Σ Ω (θ − θ*)².

    Each task adds (1/N) Σ_b |∇ Σ_{i∈b} ‖logits_i‖| to Ω. It needs no labels.
    """

    def after_task(self, training: Training) -> None:
        def size(network: Classifier, batch: Examples) -> Tensor:
            return vector_norm(network(batch.images, training.task), dim=1).mean()

        estimate = mean_over_batches(self.network, training.examples, size, squared=False)
        for name, omega in estimate.items():
            self.memory[name] = self.memory.get(name, 0) + omega
