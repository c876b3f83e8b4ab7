"""PGMA: parameter generation and model adaptation (Hu et al.), after their poster."""

import math
from typing import cast

import torch
from torch import Tensor
from torch.linalg import vector_norm

from brainwash_utils.learners.generative import Generative
from brainwash_utils.learners.training import Training
from brainwash_utils.models import Classifier
from brainwash_utils.models.solver import AdaptedSolver, Solver
from brainwash_utils.steps import generator

MMD_WEIGHT = 100
KERNEL_SCALES = (0.1, 0.5, 2)
HIDDEN_SHARE = 0.1  # of a hidden layer in the first constraint, beside the logits
ENCODER_SHARE = 0.3  # of the second constraint, beside the third


class PGMA(Generative):
    """A solver with generated weights, and three constraints on samples x′ = D(z) of the past.

    λ weighs the solver's constraint, and λ_aux the two of the generator.
    """

    settings = ("lam", "lam_aux")
    first_settings = (*Generative.first_settings, "generated_share")
    cost = 5

    def __init__(
        self,
        network: Classifier,
        lam: float,
        lam_aux: float,
        seed: int,
        latent_size: int,
        generator_epochs: int,
        generated_share: float,
    ) -> None:
        super().__init__(network, lam, seed, latent_size, generator_epochs)
        self.lam_aux = lam_aux
        solver = cast(Solver, network.backbone)
        if units := math.ceil(generated_share * solver.width):
            rng = generator(seed, "parameter generator")
            adapted = AdaptedSolver(solver, self.generator.encoder, latent_size, units, rng)
            network.backbone, network.features = adapted.to(network.device), adapted.features
            self.outside = self.generator.decoder

    def trained(self, network: Classifier) -> list[Tensor]:
        encoder = set(self.generator.encoder.parameters())  # labels never shape the codes
        return [weight for weight in super().trained(network) if weight not in encoder]

    def generator_loss(self, training: Training, rows: Tensor) -> Tensor:
        """A Wasserstein auto-encoder's loss, and the constraints on the encoder and the decoder."""
        images, encode = training.examples.images[rows], self.generator.encoder
        codes = encode(images)
        loss = self.generator.reconstruction_loss(codes, images)
        loss = loss + MMD_WEIGHT * discrepancy(codes, self.replay.noise[0, rows])
        if training.task and self.lam_aux:
            past = self.replay.take(rows)
            same_codes = distance(encode(past.images), past.codes)
            same_images = distance(self.generator.decode(past.codes), past.decoded)
            loss = loss + self.lam_aux * (ENCODER_SHARE * same_codes + same_images)
        return loss

    def loss(self, training: Training, rows: Tensor) -> Tensor:
        """Cross-entropy on the new task, while every layer answers x′ as it did before."""
        loss = super().loss(training, rows)
        if weight := self.lam * training.task:
            images = self.replay.take(rows).images
            new, old = (_outputs(n, images, training.task) for n in (self.network, self.teacher))
            *hidden, logits = map(distance, new, old)
            loss = loss + weight * (HIDDEN_SHARE * sum(hidden) + logits)
        return loss


def distance(first: Tensor, second: Tensor) -> Tensor:
    """Euclidean and unsquared, as on the poster; the mean over a batch."""
    return vector_norm((first - second).flatten(1), dim=1).mean()


def discrepancy(codes: Tensor, prior: Tensor) -> Tensor:
    """The unbiased MMD² between two equally large sets, with kernels C / (C + ‖a − b‖²)."""
    (count, size), both = codes.shape, torch.cat([codes, prior])
    lengths = both.square().sum(dim=1)
    squared = (lengths.unsqueeze(1) + lengths - 2 * both @ both.T).clamp_min(0)
    scales = [2 * size * scale for scale in KERNEL_SCALES]
    kernel = cast(Tensor, sum(scale / (scale + squared) for scale in scales))
    within = kernel[:count, :count].sum() + kernel[count:, count:].sum() - kernel.diagonal().sum()
    return within / (count * (count - 1)) - 2 * kernel[:count, count:].mean()


def _outputs(network: Classifier, images: Tensor, tasks: int) -> list[Tensor]:
    """Those of both hidden layers, then the logits of the heads that the first `tasks` use."""
    first, second, features = cast(Solver, network.backbone).activations(images)
    return [first, second, torch.cat([head(features) for head in network.heads[:tasks]], dim=1)]
