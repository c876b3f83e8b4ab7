"""Figures. Each function returns a matplotlib `Figure` that says where its data come from."""

from brainwash_utils.plots.images import poisoned_images, proxies, task_splits
from brainwash_utils.plots.schematic import schematic
from brainwash_utils.plots.scores import accuracy_matrices, forgetting
from brainwash_utils.plots.style import save

__all__ = [
    "accuracy_matrices",
    "forgetting",
    "poisoned_images",
    "proxies",
    "save",
    "schematic",
    "task_splits",
]
