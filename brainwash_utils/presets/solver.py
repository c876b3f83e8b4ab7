"""The defaults of a victim with `network=mlp`: its size, its schedule and its tuned settings."""

import csv
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

OWN_SOLVER = ("pgma", "gr", "imm")
"""The methods that are defined on the poster's solver, `network=mlp`."""
POSTER_METHODS = ("finetune", "ewc", "gr", "imm", "pgma")
"""Its tables' rows. On that solver, they train with Adam."""

SOLVER: dict[str, dict[str, Any]] = {
    "demo": {"width": 128, "batch_size": 32, "epochs": 15, "generator_epochs": 40, "threads": 1},
    "small": {"width": 256, "batch_size": 64, "epochs": 15, "generator_epochs": 40},
    "paper": {"width": 256, "batch_size": 128, "epochs": 6, "generator_epochs": 12},
}
"""What `network=mlp` changes in each preset."""
SOLVER_BY_DATA: dict[tuple[str, str], dict[str, int]] = {
    ("demo", "shuffled"): {"epochs": 8, "generator_epochs": 20},
    ("small", "shuffled"): {"generator_epochs": 20},
    ("paper", "shuffled"): {"width": 400, "generator_epochs": 8},
    ("paper", "mnist"): {"width": 400, "generator_epochs": 16},
    ("paper", "cifar10"): {"width": 128, "epochs": 10, "generator_epochs": 15, "latent_size": 48},
    ("paper", "dbpedia"): {"width": 128, "epochs": 3, "generator_epochs": 10},
    ("paper", "thucnews"): {"width": 128, "epochs": 2, "generator_epochs": 5},
}
"""And what the data changes in that."""

TUNED = Path(__file__).with_name("tuned.csv")
"""The winners of our searches with `network=mlp`."""
TUNED_SETTINGS = ("learning_rate", "lam", "lam_aux", "newest_weight")
_MOST_TELLING_FIRST = ("optimizer", "heads", "merge", "split", "preset", "dataset", "tasks")


def sizes(victim: Mapping[str, Any]) -> dict[str, Any]:
    preset = victim["preset"]
    data = "shuffled" if victim["split"] == "shuffled" else str(victim["dataset"])
    values = SOLVER[preset] | SOLVER_BY_DATA.get((preset, data), {})
    if data == "shuffled" and victim["method"] == "pgma":  # a blur will do for it; GR needs digits
        values["generator_epochs"] //= 4
    return values


def tuned(victim: Mapping[str, Any]) -> dict[str, float]:
    """The values of this victim's search, or else of the most similar one."""

    def likeness(row: dict[str, str]) -> list[bool]:
        return [row[name] == str(victim[name]).strip() for name in _MOST_TELLING_FIRST]

    rows = [row for row in _tuned_rows() if row["method"] == victim["method"]]
    if not rows:
        return {}
    best = max(rows, key=likeness)
    names = TUNED_SETTINGS if best["optimizer"] == victim["optimizer"] else TUNED_SETTINGS[1:]
    return {name: float(best[name]) for name in names}


@functools.cache
def _tuned_rows() -> list[dict[str, str]]:
    return list(csv.DictReader(TUNED.read_text(encoding="utf-8").splitlines()))
