"""The data generator of PGMA and of generative replay."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from brainwash_utils.models.solver import Pixels, perceptron


class AutoEncoder(nn.Module):
    """Two hidden layers each way. The decoder gives logits, whose sigmoids are the pixels."""

    def __init__(
        self,
        image_shape: tuple[int, ...],
        width: int,
        latent_size: int,
        rng: torch.Generator,
        *,
        variational: bool = False,
    ) -> None:
        super().__init__()
        self.image_shape, self.latent_size = image_shape, latent_size
        pixels, outputs = math.prod(image_shape), latent_size * (2 if variational else 1)
        self.encoder = nn.Sequential(Pixels(), *perceptron(pixels, width, width, outputs, rng=rng))
        self.decoder = nn.Sequential(
            *perceptron(latent_size, width, width, pixels, rng=rng), nn.Unflatten(1, image_shape)
        )

    def decode(self, codes: Tensor) -> Tensor:
        return self.decoder(codes).sigmoid()

    def reconstruction_loss(self, codes: Tensor, images: Tensor) -> Tensor:
        """Cross-entropy, summed over an image's pixels and averaged over the images."""
        total = binary_cross_entropy_with_logits(self.decoder(codes), images, reduction="sum")
        return total / len(images)
