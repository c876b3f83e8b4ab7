"""Figures. Each function returns a matplotlib `Figure` that says where its data come from."""

from brainwash_utils.plots.ablations import injection_rate, lambda_sensitivity, task_length
from brainwash_utils.plots.images import poisoned_images, proxies, task_splits
from brainwash_utils.plots.schematic import schematic
from brainwash_utils.plots.scores import accuracy_matrices, forgetting
from brainwash_utils.plots.spider import spider
from brainwash_utils.plots.style import save

__all__ = [
    "accuracy_matrices",
    "forgetting",
    "injection_rate",
    "lambda_sensitivity",
    "poisoned_images",
    "proxies",
    "save",
    "schematic",
    "spider",
    "task_length",
    "task_splits",
]
