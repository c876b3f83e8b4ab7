"""Choosing λ and its like as a victim would: on clean data, and without the test images."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import pandas as pd

from brainwash_utils import grids, studies
from brainwash_utils.config import Settings, resolve
from brainwash_utils.errors import UserError
from brainwash_utils.presets import TUNED_SETTINGS
from brainwash_utils.stages.plan import Streams
from brainwash_utils.summary import summarize

FACTORS = (0.01, 0.1, 1, 10, 100)
FIXED = {"evaluate_on": "validation", "attack": "clean"}

HALVINGS = 4
SETBACK = 2  # points of mean accuracy: more than a seed's noise
RATES = {"adam": (5e-4, 3e-3), "sgd": (0.02, 0.1)}
RANGES: dict[str, tuple[str, float, float]] = {
    "ewc": ("lam", 1, 1e8),
    "afec": ("lam", 1, 1e8),
    "ancl": ("lam", 1, 1e8),
    "mas": ("lam", 0.01, 1e4),
    "rwalk": ("lam", 0.01, 1e4),
    "gr": ("lam", 0.05, 20),
    "imm": ("newest_weight", 16, 0.25),
    "pgma": ("lam", 0.01, 3),
}
"""The setting that trades the last task for the earlier ones, and its loose and stiff ends."""
SECOND: dict[str, tuple[dict[str, float], dict[str, float]]] = {
    "afec": ({"lam_aux": 100}, {"lam_aux": 1}),
    "ancl": ({"lam_aux": 100}, {"lam_aux": 1}),
    "imm": ({"lam": 1e-3}, {"lam": 0.02}),
    "pgma": ({"lam_aux": 1, "learning_rate": 3e-3}, {"lam_aux": 3}),
}
"""A range is searched at each of the two `RATES`, with these settings beside or instead of it."""
_UNUSED = {"lam": 0, "lam_aux": 0, "newest_weight": 1}


class Range(NamedTuple):
    knob: str
    loose: float
    stiff: float
    fixed: dict[str, float]
    skipped: "Range | None" = None  # the other half, at the latest halving
    reached: float = 0  # the mean accuracy there

    def middle(self) -> dict[str, float]:
        return self.fixed | {self.knob: float(f"{math.sqrt(self.loose * self.stiff):.2g}")}

    def after(self, accuracy: float, lead: float) -> "Range":
        """What is left to search, given the middle's mean accuracy and the earlier tasks' lead."""
        middle, stiffer = self.middle()[self.knob], lead < 0  # a diverged run was too stiff
        onwards = self.skipped is not None and stiffer == (self.skipped.stiff == self.loose)
        if self.skipped and onwards and accuracy < self.reached - SETBACK:
            return self.skipped  # the last task is simply easier or harder than the others
        loose = Range(self.knob, self.loose, middle, self.fixed)
        stiff = Range(self.knob, middle, self.stiff, self.fixed)
        chosen, other = (stiff, loose) if stiffer else (loose, stiff)
        return chosen._replace(skipped=other, reached=accuracy)


def search(**grid: Any) -> pd.DataFrame:
    """A sweep on validation images, with a column `best`.

    Without `lam`, it tries the default and two powers of ten on either side of it.
    """
    cells = _on_validation(grid)
    if grid.get("lam") is None:
        cells = [cell | {"lam": lam} for cell in cells for lam in around(resolve(cell).lam)]
    table = studies.table(studies.plans(cells))
    return table.assign(best=is_best(table))


def tune(**grid: Any) -> pd.DataFrame:
    """Give every victim the same number of trials on validation images, and mark its `best`.

    Each trial halves one of the method's `RANGES`: towards its loose end if the earlier tasks came
    out more accurate than the last one, and else towards its stiff end. If that costs accuracy
    and still does not even them out, it turns to the other half.
    """
    if given := [name for name in TUNED_SETTINGS if grid.get(name) is not None]:
        raise UserError(f"Tuning chooses {given[0]}, so leave it out.")
    seeds, streams = grids.values("seed", grid.get("seed")), Streams()
    victims = _on_validation(grid | {"seed": None})
    searches = [(victim, each) for victim in victims for each in _ranges(resolve(victim))]
    trials = []
    for _ in range(HALVINGS):
        cells = [victim | _UNUSED | each.middle() for victim, each in searches]
        plans = [studies.plans([c | {"seed": seed} for seed in seeds], streams) for c in cells]
        trials.append(table := studies.table([plan for group in plans for plan in group]))
        scores = table[["mean_accuracy", "past_accuracy", "last_accuracy"]].to_numpy()
        means = scores.reshape(len(cells), -1, 3).mean(axis=1)  # over the seeds
        searches = [
            (victim, each.after(mean, past - last))
            for (victim, each), (mean, past, last) in zip(searches, means, strict=True)
        ]
    table = pd.concat(trials, ignore_index=True)
    return table.assign(best=is_best(table, TUNED_SETTINGS))


def _ranges(settings: Settings) -> list[Range]:
    method, rates = settings.method, RATES[settings.optimizer]
    if settings.network != "mlp":
        raise UserError("Tuning is for network=mlp. For a ResNet, search for lam.")
    if method == "finetune":
        ends = (3 * rates[1], rates[0], rates[0] / 30)
        return [Range("learning_rate", *pair, {}) for pair in pairwise(ends)]
    pairs = zip(rates, SECOND.get(method, ({}, {})), strict=True)
    return [Range(*RANGES[method], {"learning_rate": rate} | other) for rate, other in pairs]


def _on_validation(grid: grids.Cell) -> list[grids.Cell]:
    for name, value in FIXED.items():
        if grid.get(name) not in (None, value):
            raise UserError(f"A search always has {name}={value}, so leave {name} out.")
    return grids.combinations(grid | FIXED)


def around(lam: float) -> list[float]:
    """Multiples of λ as one would type them, since 0.1 × 3 is not the float 0.3."""
    return [float(f"{lam * factor:.12g}") for factor in FACTORS]


def is_best(table: pd.DataFrame, tuned: Sequence[str] = ("lam", "lam_aux")) -> "pd.Series[bool]":
    """Marks, for each victim, the runs of the `tuned` values with the highest mean accuracy.

    That is over all tasks after the last, and over the seeds. One failed seed rules a value out.
    """
    cells = summarize(table)
    settings = list(cells.columns[: list(cells.columns).index("seeds")])
    victim = [name for name in settings if name not in tuned]
    ranked = cells[cells["missing"] == ""].sort_values(
        "mean_accuracy", ascending=False, kind="stable"
    )
    winners = ranked.drop_duplicates(victim)[settings]
    found = table[settings].merge(winners, how="left", indicator=True)["_merge"]
    return (found == "both").set_axis(table.index)
