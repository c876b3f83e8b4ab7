"""Choosing λ as a victim would: on clean data, and without the test images."""

from typing import Any

import pandas as pd

from brainwash_utils import grids, studies
from brainwash_utils.config import resolve
from brainwash_utils.errors import UserError
from brainwash_utils.summary import summarize

FACTORS = (0.01, 0.1, 1, 10, 100)
FIXED = {"evaluate_on": "validation", "attack": "clean"}


def search(**grid: Any) -> pd.DataFrame:
    """A sweep on validation images, with a column `best`.

    Without `lam`, it tries the default and two powers of ten on either side of it.
    """
    for name, value in FIXED.items():
        if grid.get(name) not in (None, value):
            raise UserError(f"A search always has {name}={value}, so leave {name} out.")
    cells = grids.combinations(grid | FIXED)
    if grid.get("lam") is None:
        cells = [cell | {"lam": lam} for cell in cells for lam in around(resolve(cell).lam)]
    table = studies.table(studies.plans(cells))
    return table.assign(best=is_best(table))


def around(lam: float) -> list[float]:
    """Multiples of λ as one would type them, since 0.1 × 3 is not the float 0.3."""
    return [float(f"{lam * factor:.12g}") for factor in FACTORS]


def is_best(table: pd.DataFrame) -> "pd.Series[bool]":
    """Marks, for each victim, the runs of the λ and λ_aux with the highest mean accuracy.

    That is over all tasks after the last, and over the seeds. One failed seed rules a value out.
    """
    cells = summarize(table)
    settings = list(cells.columns[: list(cells.columns).index("seeds")])
    victim = [name for name in settings if name not in ("lam", "lam_aux")]
    ranked = cells[cells["missing"] == ""].sort_values(
        "mean_accuracy", ascending=False, kind="stable"
    )
    winners = ranked.drop_duplicates(victim)[settings]
    found = table[settings].merge(winners, how="left", indicator=True)["_merge"]
    return (found == "both").set_axis(table.index)
