"""Generative replay, with a variational auto-encoder."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from brainwash_utils.learners.generative import Generative
from brainwash_utils.learners.training import Training


class GenerativeReplay(Generative):
    """Train on the new task and on generated images, which the previous solver labels.

    After t tasks, the replay weighs t times the new task for the generator, and λt for the solver.
    """

    variational = True

    def generator_loss(self, training: Training, rows: Tensor) -> Tensor:
        loss = self.variational_bound(training.examples.images[rows], self.replay.noise[0, rows])
        if earlier := training.task:
            old = self.variational_bound(self.replay.take(rows).images, self.replay.noise[1, rows])
            loss = (loss + earlier * old) / (1 + earlier)
        return loss

    def variational_bound(self, images: Tensor, noise: Tensor) -> Tensor:
        mean, log_variance = self.generator.encoder(images).chunk(2, dim=1)
        codes = mean + noise * (log_variance / 2).exp()
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum(dim=1).mean() / 2
        return self.generator.reconstruction_loss(codes, images) + divergence

    def loss(self, training: Training, rows: Tensor) -> Tensor:
        loss = super().loss(training, rows)
        if weight := self.lam * training.task:
            images = self.replay.take(rows).images
            new, old = self.network.backbone(images), self.teacher.backbone(images)
            heads = zip(self.network.heads[: training.task], self.teacher.heads, strict=False)
            replayed = [cross_entropy(now(new), then(old).argmax(dim=1)) for now, then in heads]
            loss = (loss + weight * torch.stack(replayed).mean()) / (1 + weight)
        return loss
