"""The paper's Figure 3: each method is a spoke, and each kind of data a ring."""

from typing import cast

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.projections.polar import PolarAxes
from matplotlib.ticker import MaxNLocator

from brainwash_utils import paper, records
from brainwash_utils.config import CONDITIONS
from brainwash_utils.plots.style import COLOURS, MARKERS, canvas, styled
from brainwash_utils.presets.benchmarks import BENCHMARKS, PAPER_BENCHMARKS, benchmark_name
from brainwash_utils.summary import summarize


@styled
def spider(table: pd.DataFrame) -> Figure:
    """One data set's means at the table's largest ε, above the paper's at ε = 0.3."""
    epsilon = table["epsilon"].max()
    ours = summarize(table[table["epsilon"] == epsilon], ["method", "condition"])
    name = benchmark_name(table["dataset"].iloc[0], PAPER_BENCHMARKS) or "miniimagenet"
    methods = list(ours["method"].unique())
    published = pd.concat([paper.conditions(name, method, 0.3) for method in methods])
    rows = {
        f"Ours, ε = {epsilon:.3g}": ours,
        f"The paper, {BENCHMARKS[name].title}, ε = 0.3": published.assign(missing=""),
    }
    title = "Forgetting, and the price that the victim could notice"
    figure = canvas(8.5, 8.5, title, records.provenance(table))
    grid = figure.subplots(2, 2, subplot_kw={"projection": "polar"}, gridspec_kw={"hspace": 0.1})
    for panels, (source, cells) in zip(grid, rows.items(), strict=True):
        for axes, score in zip(panels, ("forgetting", "last_accuracy"), strict=True):
            _rings(cast(PolarAxes, axes), cells, methods, score)
            axes.set_title(f"{source}\n{records.SCORES[score]}", pad=12)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="center", frameon=False)
    return figure


def _rings(axes: PolarAxes, cells: pd.DataFrame, methods: list[str], score: str) -> None:
    angles = np.linspace(0, 2 * np.pi, len(methods) + 1)
    for condition, marker in zip(CONDITIONS, MARKERS, strict=False):
        ring = cells[cells["condition"] == condition].set_index("method")[score]
        if not ring.empty:
            radii = [ring.get(method, np.nan) for method in [*methods, methods[0]]]
            size = 10 if condition in ("clean", "cautious") else 5  # the next ring is often on top
            axes.plot(angles, radii, marker=marker, ms=size, c=COLOURS[condition], label=condition)
    incomplete = set(cells.loc[cells["missing"] != "", "method"])
    names = [
        paper.METHOD_NAMES[m] + ("\n(runs missing)" if m in incomplete else "") for m in methods
    ]
    axes.set_theta_offset(np.pi / 2)
    axes.set_theta_direction(-1)
    axes.set_xticks(angles[:-1], names)
    axes.set_rlabel_position(180 / len(methods))
    axes.set_ylim(np.fmin(0, cells[score].min() * 1.2), np.fmax(1, cells[score].max() * 1.1))
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.tick_params(axis="y", labelsize=8, labelcolor="0.35")
    axes.tick_params(axis="x", pad=8)
    axes.grid(color="0.85")
    axes.spines["polar"].set_color("0.85")
