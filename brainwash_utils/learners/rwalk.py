"""Riemannian walk, as the BrainWash authors run it."""

import torch
from torch import Tensor

from brainwash_utils.learners.optimisers import gradients
from brainwash_utils.learners.regulariser import Regulariser, zeros_like
from brainwash_utils.learners.training import Training
from brainwash_utils.steps import Tensors, prefixed, under

NEWEST_SHARE = 0.9  # of the running Fisher information
DAMPING = 0.01


class RWalk(Regulariser):
    """A weight matters if moving it lowered the loss: λ Σ (F + S)(θ − θ*)², with no ½.

    After each step Δ on the gradient g, penalty included, F ← 0.9 g² + 0.1 F and
    S ← S − gΔ / (½ F Δ² + 0.01). S is halved after each task.
    """

    def importance(self) -> Tensors:
        fisher, score = under("fisher", self.memory), under("score", self.memory)
        return {name: 2 * (fisher[name] + score[name]) for name in fisher}

    def before_task(self, training: Training) -> None:
        super().before_task(training)
        trunk, self._rate = self.network.trunk, training.schedule.learning_rate
        self._weights: list[Tensor] = list(trunk.parameters())
        fisher, score = zeros_like(trunk), zeros_like(trunk)
        self._fisher, self._score = list(fisher.values()), list(score.values())
        running = prefixed("fisher", fisher) | prefixed("score", score)
        self.memory = {name: t.add_(self.memory.get(name, 0)) for name, t in running.items()}

    def after_step(self) -> None:
        # Plain SGD has Δ = −rate · g, so everything follows from g².
        squares = torch._foreach_pow(gradients(self._weights), 2)
        torch._foreach_lerp_(self._fisher, squares, NEWEST_SHARE)
        distance = torch._foreach_mul(self._fisher, squares)
        torch._foreach_mul_(distance, self._rate**2 / 2)
        torch._foreach_add_(distance, DAMPING)
        torch._foreach_addcdiv_(self._score, squares, distance, value=self._rate)

    def after_task(self, training: Training) -> None:
        torch._foreach_div_(self._score, 2)
