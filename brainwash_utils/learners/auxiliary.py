"""AFEC and ANCL: EWC, plus a pull towards a second network that learns the new task freely.

Both add (λ_aux/2) Σ F_aux (θ − θ_aux)² to EWC's penalty, from the second task on.
"""

import copy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from brainwash_utils.data.images import Examples
from brainwash_utils.learners.ewc import EWC, diagonal_fisher
from brainwash_utils.learners.regulariser import Springs, mean_over_batches
from brainwash_utils.learners.training import Round, Training
from brainwash_utils.models import Classifier
from brainwash_utils.steps import Tensors, prefixed, under


class TwoNetworks(EWC):
    settings = ("lam", "lam_aux")

    def __init__(self, network: Classifier, lam: float, lam_aux: float) -> None:
        super().__init__(network, lam)
        self.lam_aux = lam_aux

    def second_network(self, training: Training, **optimiser: Any) -> tuple[Training, Springs]:
        """A copy that learns the task with no penalty or clip, and the springs that lead to it."""
        schedule = replace(training.schedule, max_gradient_norm=None, **optimiser)
        free = Training(copy.deepcopy(self.network), training.examples, schedule, training.seed)
        springs = Springs(training, list(free.network.trunk.parameters()))
        self.springs.append(springs)
        self.scratch = prefixed("network", free.network.state_dict())
        self.scratch |= prefixed("stiffness", springs.stiffness)
        self.scratch |= free.optimiser.state
        return free, springs


class AFEC(TwoNetworks):
    """The second network lives through all tasks, and keeps one epoch ahead of the main one."""

    cost = 3

    def rounds(self, training: Training) -> list[Round]:
        if training.task == 0:  # the two would start alike and take the same steps
            self._expansion = self.network
            return training.epochs()
        free, springs = self.second_network(training)
        self._expansion = free.network
        free.network.trunk.load_state_dict(under("expansion", self.memory))

        def aim() -> None:
            springs.tighten(self.lam_aux, diagonal_fisher(free.network, training.examples))

        pairs = zip(free.epochs(), training.epochs(), strict=True)
        return [work for ahead, main in pairs for work in (ahead, aim, main)]

    def after_task(self, training: Training) -> None:
        super().after_task(training)
        self.memory |= prefixed("expansion", copy.deepcopy(self._expansion.trunk.state_dict()))


class ANCL(TwoNetworks):
    """The second network is a fresh copy for each task, and finishes before the main one starts."""

    cost = 2

    def rounds(self, training: Training) -> list[Round]:
        if training.task == 0:
            return training.epochs()
        free, springs = self.second_network(training, momentum=0.9, weight_decay=5e-4)

        def aim() -> None:
            springs.tighten(self.lam_aux, fisher_of_all_heads(free))

        return [*free.epochs(), aim, *training.epochs()]

    def after_task(self, training: Training) -> None:
        for name, fisher in fisher_of_all_heads(training).items():
            self.memory[name] = (self.memory.get(name, 0) + fisher) / 2


def fisher_of_all_heads(training: Training) -> Tensors:
    """ANCL's estimate: in the training batch size, with one softmax over every head's classes."""
    earlier_classes = sum(len(head.get_parameter("bias")) for head in training.network.heads[:-1])
    size = training.schedule.batch_size

    def loss(network: Classifier, batch: Examples) -> Tensor:
        features = network.backbone(batch.images)
        logits = torch.cat([head(features) for head in network.heads], dim=1)
        return cross_entropy(logits, batch.labels + earlier_classes)

    return mean_over_batches(
        training.network, training.examples, loss, squared=True, batch_size=size
    )
