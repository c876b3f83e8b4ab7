"""What BrainWash maximises (Eq. 3 and 4), with the victim's training cut down to k SGD steps."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import cross_entropy, linear

from brainwash_utils.data.images import Examples
from brainwash_utils.graphs import replayed
from brainwash_utils.models import Classifier, frozen_copy
from brainwash_utils.steps import generator

INNER_RATE = 1e-3  # the authors' rate for the unrolled steps

Weights = Sequence[Tensor]
"""The backbone's parameters θ, then the weight and bias of the next task's head ψ."""


class Draw(NamedTuple):
    """What one evaluation starts from: the weights to step, and some proxies of each past task."""

    weights: Weights
    proxies: list[Examples]


class Objective:
    """The proxies' loss after learning a poisoned batch, less η times the loss on the clean batch.

    η = 0 is the reckless attacker. Every batch is normalised with its own statistics. The
    untrained head is the attacker's own, not the victim's: one throughout as in the authors'
    program, or with `fresh_heads` a new one at each draw as in their text. A shared head is the
    victim's own, and the steps move it for the earlier tasks too.
    """

    def __init__(
        self,
        network: Classifier,
        proxies: list[Examples],
        classes: int,
        *,
        eta: float = 0.0,
        unrolled_steps: int = 1,
        batch_size: int = 128,
        fresh_heads: bool = False,
        seed: int = 0,
    ) -> None:
        self.network = frozen_copy(network, training=True)
        self.proxies, self.classes, self.seed = proxies, classes, seed
        self.eta, self.unrolled_steps, self.batch_size = eta, unrolled_steps, batch_size
        self._backbone = dict(self.network.backbone.named_parameters())
        self._head: nn.Module | None = None
        if network.shared_classes:
            self._head = self.network.head(None)
        elif not fresh_heads:
            self._head = network.new_head(classes, generator(seed, "attacker"))
        self.noise_gradient = replayed(self._noise_gradient, network.device)
        self.outer_gradient = replayed(self._outer_gradient, network.device)
        self.input_gradient = replayed(self._input_gradient, network.device)

    def draw(self, rng: torch.Generator) -> Draw:
        head = self._head or self.network.new_head(self.classes, rng)
        weights = [
            w.detach().requires_grad_() for w in (*self._backbone.values(), *head.parameters())
        ]
        return Draw(weights, some_of(self.proxies, self.batch_size, rng))

    def __call__(self, draw: Draw, clean: Examples, noise: Tensor) -> Tensor:
        """The objective on one batch, differentiable in `noise` through the unrolled steps."""
        stepped = self.unroll(
            draw.weights, poisoned(clean, noise), differentiable=noise.requires_grad
        )
        return self.outer_loss(stepped, draw.proxies, clean)

    def unroll(self, weights: Weights, batch: Examples, *, differentiable: bool) -> Weights:
        """The inner problem: k steps of plain fine-tuning."""
        for _ in range(self.unrolled_steps):
            loss = self.task_loss(weights, batch)
            gradients = torch.autograd.grad(loss, weights, create_graph=differentiable)
            weights = [w.add(g, alpha=-INNER_RATE) for w, g in zip(weights, gradients, strict=True)]
        return weights

    def outer_loss(self, weights: Weights, proxies: list[Examples], clean: Examples) -> Tensor:
        loss = self.proxy_loss(weights, proxies)
        return loss - self.eta * self.task_loss(weights, clean) if self.eta else loss

    def proxy_loss(self, weights: Weights, proxies: list[Examples]) -> Tensor:
        features = self._features(weights, torch.cat([proxy.images for proxy in proxies]))
        by_task = features.split([len(proxy.labels) for proxy in proxies])
        if self.network.shared_classes:
            logits = [linear(part, *weights[-2:]) for part in by_task]
        else:
            logits = [head(part) for head, part in zip(self.network.heads, by_task, strict=True)]
        return mean_loss(logits, proxies)

    def task_loss(self, weights: Weights, batch: Examples) -> Tensor:
        logits = linear(self._features(weights, batch.images), *weights[-2:])
        return cross_entropy(logits, batch.labels)

    def _noise_gradient(self, draw: Draw, clean: Examples, noise: Tensor) -> Tensor:
        """The objective's own gradient, which is of second order."""
        noise = noise.detach().requires_grad_()
        return torch.autograd.grad(self(draw, clean, noise), noise)[0]

    def _outer_gradient(self, draw: Draw, clean: Examples, noise: Tensor) -> Weights:
        """v: the gradient of the outer loss, at the stepped weights."""
        stepped = self.unroll(draw.weights, poisoned(clean, noise), differentiable=False)
        outer = self.outer_loss(stepped, draw.proxies, clean)
        return torch.autograd.grad(outer, stepped, materialize_grads=True)

    def _input_gradient(self, weights: Weights, batch: Examples) -> Tensor:
        """∇ₓ L(x, θ)."""
        images = batch.images.detach().requires_grad_()
        loss = self.task_loss(weights, Examples(images, batch.labels))
        return torch.autograd.grad(loss, images)[0]

    def _features(self, weights: Weights, images: Tensor) -> Tensor:
        named = dict(zip(self._backbone, weights[:-2], strict=True))
        return functional_call(self.network.backbone, named, images)


def mean_loss(logits: Sequence[Tensor], proxies: list[Examples]) -> Tensor:
    """Cross-entropy, with every task counting alike."""
    return torch.stack([*map(cross_entropy, logits, [p.labels for p in proxies])]).mean()


def some_of(proxies: list[Examples], count: int, rng: torch.Generator) -> list[Examples]:
    """About `count` in all, and equally many of each task."""
    each = max(2, count // len(proxies))
    return [p.take(torch.randperm(len(p.labels), generator=rng)[:each]) for p in proxies]


def poisoned(clean: Examples, noise: Tensor) -> Examples:
    return Examples((clean.images + noise).clamp_(0, 1), clean.labels)
