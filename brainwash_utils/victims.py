"""Our extension: the poster's learners and the paper's side by side, under the paper's attack."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from brainwash_utils import grids, paper, tables
from brainwash_utils.config import CONDITIONS
from brainwash_utils.presets.solver import OWN_SOLVER
from brainwash_utils.summary import summarize

NETWORKS = {"mlp": "MLP", "resnet18": "ResNet"}
OPTIMIZERS = {"adam": "Adam", "sgd": "SGD"}


def cells(grid: Mapping[str, Any]) -> list[grids.Cell]:
    """Each method under the four conditions, on each network that it can be compared on."""
    return [cell | variant for cell in grids.under_conditions(grid) for variant in _variants(cell)]


def _variants(cell: grids.Cell) -> list[grids.Cell]:
    method = cell["method"]
    if method in OWN_SOLVER:
        return [{}, {"inversion": "decoder"}] if method == "pgma" else [{}]
    posters = [{"network": "mlp", "optimizer": "adam"}]
    if method == "finetune":
        return posters
    papers = [{"network": name, "optimizer": "sgd"} for name in NETWORKS]
    if method == "ewc":  # the bridge: it is also run just as the poster's methods are
        return posters + papers
    return papers if cell["heads"] == "multi" else []


def named(runs: pd.DataFrame) -> pd.DataFrame:
    """With a column `victim`. Those on one network and optimiser stand together."""
    names = [
        f"{paper.METHOD_NAMES[run['method']]} ({NETWORKS[run['network']]}, "
        f"{OPTIMIZERS[run['optimizer']]})"
        + (", decoder proxies" if run["inversion"] == "decoder" else "")
        for run in runs.to_dict("records")
    ]
    return runs.assign(victim=names).sort_values(["network", "optimizer"], kind="stable")


def table(runs: pd.DataFrame) -> pd.DataFrame:
    """Cells of forgetting (last-task accuracy), for runs with one setting of `heads`."""
    means = summarize(named(runs), ["victim", "condition"])
    means["text"] = [
        tables.cell_text(cell, "forgetting", "last_accuracy") for cell in means.to_dict("records")
    ]
    layout = means.pivot(index="victim", columns="condition", values="text")
    layout = layout.reindex(index=means["victim"].unique(), columns=list(CONDITIONS))
    return layout.astype(object).fillna("").rename_axis(index=None, columns=None)
