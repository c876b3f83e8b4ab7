"""The experiments of PGMA's poster, and its two tables with our runs beside the published ones."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from brainwash_utils import grids, paper, tables
from brainwash_utils.config import resolve
from brainwash_utils.presets.benchmarks import BENCHMARKS, benchmark_name
from brainwash_utils.summary import summarize

LEARNERS: dict[str, grids.Cell] = {
    "Adam": {"method": "finetune"},
    "EWC": {"method": "ewc"},
    "GR": {"method": "gr"},
    "IMM (mean)": {"method": "imm", "merge": "mean"},
    "IMM (mode)": {"method": "imm", "merge": "mode"},
    "PGMA": {"method": "pgma"},
}
ABLATIONS: dict[str, grids.Cell] = {
    "the whole of PGMA": {},
    "no generated weights": {"generated_share": 0},
    "no constraints on the generator": {"lam_aux": 0},
    "no constraint on the solver": {"lam": 0},
    "no constraints at all": {"lam": 0, "lam_aux": 0},
}
_SETTING = {"heads": "shared", "network": "mlp", "attack": "clean"}


def benchmarks(grid: Mapping[str, Any]) -> list[grids.Cell]:
    """Each combination in each of the poster's splits of its data set, unless it names its own."""
    published = pd.concat([paper.poster_table_1(), paper.poster_table_2()])
    cells = []
    for cell in grids.combinations(grid):
        theirs = published[published["dataset"] == _published_name(cell["dataset"])]
        splits = set(zip(theirs["split"], theirs["tasks"], strict=True)) or {("disjoint", 2)}
        if "split" in cell:
            splits = {pair for pair in splits if pair[0] == cell["split"]} or splits
        cells += [{"split": s, "tasks": t} | cell | _SETTING for s, t in sorted(splits)]
    return cells


def longest(cells: list[grids.Cell]) -> list[grids.Cell]:
    """The seeds of the first data set's benchmark with the most tasks; a disjoint one if any."""
    first = [cell for cell in cells if cell["dataset"] == cells[0]["dataset"]]
    best = max(first, key=lambda cell: (cell["split"] == "disjoint", resolve(cell).tasks))
    return [cell for cell in first if cell | {"seed": None} == best | {"seed": None}]


def named(runs: pd.DataFrame) -> pd.DataFrame:
    """With a column for each run's `benchmark`, and its key in `LEARNERS` and in `ABLATIONS`."""
    rows = runs.to_dict("records")

    def keys(choices: Mapping[str, grids.Cell]) -> list[str]:
        """The last that fits, which is the most particular."""
        fitting = [[k for k, cell in choices.items() if cell.items() <= r.items()] for r in rows]
        return [names[-1] for names in fitting]

    return runs.assign(
        benchmark=[benchmark_title(row) for row in rows],
        learner=keys(LEARNERS),
        ablation=keys(ABLATIONS),
    )


def benchmark_title(run: Mapping[Any, Any]) -> str:
    name = _published_name(run["dataset"])
    title = BENCHMARKS[name].title if name in BENCHMARKS else name
    return f"{run['split']} {title}, {run['tasks']} tasks"


def table(runs: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """Mean accuracy on those of a table's benchmarks that we ran. A cell not run is empty."""
    ours = summarize(named(runs), ["benchmark", "method", "learner", "dataset", "sample"])
    ours["text"] = [
        tables.cell_text(cell, "mean_accuracy", digits=2)
        + (" (sample)" if cell["sample"] or cell["dataset"] == "mnist_sample" else "")
        for cell in ours.to_dict("records")
    ]
    ours["source"] = ours["learner"].str.replace(r"^\w+", "ours", regex=True)
    theirs = published.assign(
        benchmark=[benchmark_title(row) for row in published.to_dict("records")],
        source="poster",
        text=published["mean_accuracy"].map("{:.2f}".format),
    )
    both = [name for name in theirs["benchmark"].unique() if name in set(ours["benchmark"])]
    cells = pd.concat([ours, theirs])
    cells = cells[cells["benchmark"].isin(both) & cells["method"].isin(published["method"])]
    names = {cell["method"]: name.split()[0] for name, cell in LEARNERS.items()}
    cells = cells.assign(method=cells["method"].map(names)).sort_values(["method", "source"])
    layout = cells.pivot(index=["method", "source"], columns="benchmark", values="text")
    layout.index.names = [None, None]
    return layout[both].fillna("").rename_axis(columns=None)


def _published_name(dataset: object) -> str:
    return "mnist" if dataset == "mnist_sample" else benchmark_name(dataset) or str(dataset)
