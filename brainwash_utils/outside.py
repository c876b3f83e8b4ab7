"""The attack as plain functions, for a victim that was trained with any library."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from brainwash_utils import graphs
from brainwash_utils.attacks import inversion
from brainwash_utils.attacks.choice import noise_for, objective_for
from brainwash_utils.attacks.objective import poisoned
from brainwash_utils.attacks.poison import injected_rows
from brainwash_utils.config import CRAFTED, Settings, check_names, resolve
from brainwash_utils.data.images import Examples, ImageDataset
from brainwash_utils.errors import UserError
from brainwash_utils.machine import reused_memory
from brainwash_utils.models import Classifier
from brainwash_utils.own.images import unit_pixels
from brainwash_utils.own.network import Backbone, classifier

INVERSION = ("preset", "seed", "inversion", "proxies_per_task", "inversion_steps")
POISONING = (
    *("preset", "seed", "attack", "mode", "eta", "epsilon", "injection_rate"),
    *("solver", "unrolled_steps", "passes", "attack_batch_size", "attack_head"),
    *("noise_step", "probe_width"),
)


def victim(
    backbone: nn.Module,
    heads: nn.Linear | Sequence[nn.Linear],
    image_shape: Sequence[int],
    learnt: int | None = None,
) -> "Victim":
    """A copy of a trained model, on its device, in the form that `invert` and `poison` take.

    `heads` is a list with a layer for each task so far, or one layer that all tasks share. Of a
    shared layer's outputs, the first `learnt` are the classes learnt so far.
    """
    shared = isinstance(heads, nn.Linear)
    layers = [heads] if isinstance(heads, nn.Linear) else list(heads)
    plain = classifier(Backbone(backbone), image_shape)
    network = Victim(plain.backbone, plain.features, tuple(image_shape))
    if not layers or not all(_fits(layer, network.features) for layer in layers):
        raise UserError(
            f"Each head must be an nn.Linear, with a bias, on the backbone's {network.features} "
            "features."
        )
    if shared and not 2 <= (learnt or 0) <= layers[0].out_features:
        raise UserError(
            f"Give learnt=, from 2 to {layers[0].out_features}: how many of the shared head's "
            "classes it has learnt so far."
        )
    network.heads.extend(copy.deepcopy(layers))
    network.shared_classes = layers[0].out_features if shared else None
    network.tasks = [range(learnt if shared and learnt else head.out_features) for head in layers]
    return network.to(layers[0].weight.device)


class Victim(Classifier):
    def __init__(self, backbone: nn.Module, features: int, image_shape: tuple[int, ...]) -> None:
        super().__init__(backbone, features)
        self.image_shape = image_shape


@reused_memory()
@graphs.allowed(False)
def invert(network: Victim, **settings: Any) -> list[Examples]:
    """Proxies for each task that the victim has learnt."""
    chosen = _resolved(settings, INVERSION, "invert")
    if chosen.inversion == "real":
        raise UserError("For inversion=real, pass real images to bw.poison as its proxies.")
    sizes = chosen.proxies_per_task, chosen.inversion_steps
    regularized = chosen.inversion == "regularized"
    return inversion.invert(
        network, network.image_shape, *sizes, regularized=regularized, seed=chosen.seed
    )


@reused_memory()
@graphs.allowed(False)
def poison(
    network: Victim,
    proxies: Sequence[tuple[Tensor, Tensor]],
    images: Any,
    labels: Any,
    **settings: Any,
) -> ImageDataset:
    """The next task with noise on its images, as floats in [0, 1], in the same order and labels."""
    chosen, device = _resolved(settings, POISONING, "poison"), network.device
    clean = Examples(unit_pixels(images), torch.as_tensor(labels).cpu().long().flatten())
    if clean.images.shape != (len(clean.labels), *network.image_shape):
        raise UserError(
            f"Expected {len(clean.labels)} images of shape {network.image_shape}, one for each "
            f"label, but got {tuple(clean.images.shape)}."
        )
    rows = injected_rows(len(clean.labels), chosen.injection_rate, chosen.seed)
    if chosen.attack == "clean" or not len(rows):
        return ImageDataset(*clean)
    task, objective = Examples(clean.images, _for_the_head(clean.labels, network)), None
    if chosen.attack in CRAFTED:
        if len(proxies) != len(network.tasks) or len(rows) < 2:
            raise UserError(
                f"attack={chosen.attack} needs proxies for {len(network.tasks)} task(s) and two "
                f"images to poison, but got {len(proxies)} and {len(rows)}."
            )
        past = [Examples(unit_pixels(x), torch.as_tensor(y).long()).on(device) for x, y in proxies]
        objective = objective_for(chosen, network, past, int(task.labels.max()) + 1)
    return ImageDataset(*poisoned(clean, noise_for(chosen, objective, task.on(device), rows).cpu()))


def _fits(layer: nn.Module, features: int) -> bool:
    return isinstance(layer, nn.Linear) and layer.in_features == features and layer.bias is not None


def _for_the_head(labels: Tensor, network: Victim) -> Tensor:
    """A task's own head counts its classes from 0."""
    if not network.shared_classes:
        return labels.unique(return_inverse=True)[1]
    if not 0 <= labels.min() <= labels.max() < network.shared_classes:
        raise UserError(
            f"The shared head has {network.shared_classes} outputs, but the labels go from "
            f"{labels.min()} to {labels.max()}."
        )
    return labels


def _resolved(settings: dict[str, Any], taken: tuple[str, ...], function: str) -> Settings:
    check_names(settings)
    if others := [name for name in settings if name not in taken]:
        raise UserError(f"bw.{function} does not take {others[0]}, only {', '.join(taken)}.")
    return resolve(settings)
