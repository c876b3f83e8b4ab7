"""Make the recorded runs of notebooks 12 and 13: python benchmarks/beyond.py [FOLDER]

It takes about four hours on one core, and resumes. docs/beyond.md describes the runs.
"""

import sys
from pathlib import Path

import pandas as pd

from brainwash_utils import assets, beyond, causes, grids, protection, records, studies
from brainwash_utils.grids import Cell

SEEDS = {"seed": [0, 1, 2]}
DEMO = SEEDS | {"later_tasks": 1, "attack": beyond.ATTACKS}
SMALL = SEEDS | {"preset": "small", "threads": 1, "attacked_task": 5, "later_tasks": 1}
SMALL |= {"epsilon": 0.1, "attack": ["shift", "brainwash", "statistics"]}

SMALL_ATTACKS = [
    *beyond.attacks(SMALL),
    *grids.combinations(SMALL | {"attack": "statistics", "mode": "cautious"}),
    *grids.combinations(SMALL | {"attack": "statistics", "epsilon": "8/255"}),
    *grids.combinations(SMALL | {"attack": "brainwash", "epsilon": 0.3}),
]
DEMO_ATTACKS = beyond.attacks(DEMO)
UNROLLED = DEMO | {"seed": 0, "attack": "combined", "solver": "exact", "unrolled_steps": 3}
DEMO_LAMS = beyond.attacks(DEMO, [{"late_lam_factor": f} for f in (1, *beyond.LAM_FACTORS)])


def defended(cells: list[Cell], *defences: str) -> list[Cell]:
    return [cell | {"defence": name} for name in ("none", *defences) for cell in cells]


STUDIES = {
    "attacks": [*SMALL_ATTACKS, *DEMO_ATTACKS, UNROLLED | {"passes": 60}],
    "causes": [*SMALL_ATTACKS, *DEMO_LAMS],
    "defences": [
        *defended(SMALL_ATTACKS, "task_statistics", "recalibrate"),
        *defended(DEMO_LAMS, "recalibrate"),
    ],
    "detector": [*SMALL_ATTACKS, *DEMO_ATTACKS],
}


def rows(study: str) -> pd.DataFrame:
    plans = studies.plans(STUDIES[study])
    runs = studies.table(plans)
    if study == "causes":
        return causes.with_swaps(runs, plans)
    if study == "detector":
        return protection.screening(runs, plans)
    return runs.assign(kilobytes=[*map(protection.kilobytes, plans)])


def renew(path: Path, runs: pd.DataFrame) -> None:
    """Replace the file's rows at these runs' presets, and keep those at any other."""
    old = records.existing(path)
    kept = old[~old["preset"].isin(runs["preset"])] if len(old) else old
    table = pd.concat([records.as_text(runs), kept])
    path.write_bytes(table.to_csv(index=False, lineterminator="\n").encode())


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else assets.RESULTS
    for name in STUDIES:
        renew(folder / f"{name}.csv", rows(name))
