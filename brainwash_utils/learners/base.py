"""The one training loop. On its own it is fine-tuning; methods override its hooks."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils import clip_grad_norm_

from brainwash_utils.data.images import Examples, batch_slices
from brainwash_utils.errors import UserError
from brainwash_utils.models import MultiHead, frozen_copy
from brainwash_utils.steps import Loop, Tensors, generator, plain_loop, prefixed, under

EVALUATION_BATCH = 64


@dataclass(frozen=True)
class Schedule:
    """Plain SGD. The defaults are the authors'."""

    epochs: int = 20
    batch_size: int = 16
    learning_rate: float = 0.01
    max_gradient_norm: float = 100.0


class Learner:
    """Fine-tuning: nothing protects the earlier tasks."""

    settings: ClassVar[tuple[str, ...]] = ()
    """The settings that the constructor takes. They act from the second task on."""

    def __init__(self, network: MultiHead) -> None:
        self.network = network
        self.memory: Tensors = {}
        """What the method carries from task to task. It is stored with the network."""

    def before_task(self) -> None:
        """Hook: the weights are still those that the previous task left."""

    def add_penalty_gradient(self) -> None:
        """Hook: add the gradient of the method's penalty (Eq. 5) to that of the batch's loss."""

    def after_task(self, examples: Examples) -> None:
        """Hook: the last chance to see this task's data."""

    def learn(
        self,
        examples: Examples,
        classes: int,
        schedule: Schedule,
        seed: int = 0,
        loop: Loop = plain_loop,
    ) -> None:
        """Add a head for the next task, and train it together with the backbone."""
        network, task = self.network.train(), len(self.network.heads)
        network.heads.append(network.new_head(classes, generator(seed, "head", task)))
        weights = [*network.backbone.parameters(), *network.heads[task].parameters()]
        self.before_task()
        for epoch in loop(schedule.epochs, self.state_dict()):
            shuffle = generator(seed, "order", task, epoch)
            order = torch.randperm(len(examples.labels), generator=shuffle).to(network.device)
            for rows in batch_slices(len(order), schedule.batch_size):
                images, labels = examples.take(order[rows])
                cross_entropy(network(images, task), labels).backward()
                self.add_penalty_gradient()
                clip_grad_norm_(weights, schedule.max_gradient_norm)
                _sgd_step(weights, schedule.learning_rate)
            if not all(tensor.isfinite().all() for tensor in network.state_dict().values()):
                raise UserError(
                    f"Training diverged in epoch {epoch + 1} of task {task + 1}. "
                    "Lower lam or learning_rate."
                )
        self.after_task(examples)

    def accuracy(self, examples: Examples, task: int) -> float:
        """Percent correct, with the task known."""
        network = frozen_copy(self.network, training=False)
        hits = torch.cat(
            [
                network(images, task).argmax(dim=1) == labels
                for images, labels in examples.batches(EVALUATION_BATCH)
            ]
        )
        return 100 * int(hits.sum()) / len(hits)

    def state_dict(self) -> Tensors:
        return prefixed("network", self.network.state_dict()) | prefixed("memory", self.memory)

    def load_state_dict(self, state: Tensors) -> None:
        """Take on a stored learner's heads, weights and memory."""
        network, weights = self.network, under("network", state)
        while (bias := weights.get(f"heads.{len(network.heads)}.bias")) is not None:
            network.heads.append(network.new_head(len(bias), generator(0)))
        network.load_state_dict(weights)
        self.memory = {name: t.to(network.device) for name, t in under("memory", state).items()}


@torch.no_grad()
def _sgd_step(weights: list[torch.nn.Parameter], rate: float) -> None:
    # torch.optim would add two seconds of imports to every process.
    torch._foreach_add_([*weights], [w.grad for w in weights], alpha=-rate)  # type: ignore[misc]
    for weight in weights:
        weight.grad = None
