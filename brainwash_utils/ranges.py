"""Where tuning looks for each method's settings, and how it narrows that down."""

import math
from itertools import pairwise
from typing import NamedTuple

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


def ranges(method: str, optimizer: str) -> list[Range]:
    """Two for every method."""
    rates = RATES[optimizer]
    if method == "finetune":
        ends = (3 * rates[1], rates[0], rates[0] / 30)
        return [Range("learning_rate", *pair, {}) for pair in pairwise(ends)]
    pairs = zip(rates, SECOND.get(method, ({}, {})), strict=True)
    return [Range(*RANGES[method], {"learning_rate": rate} | other) for rate, other in pairs]
