"""The paper's Figures 4 and 5 and its Table 3: a score against one setting."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from brainwash_utils import paper, records
from brainwash_utils.plots.style import COLOURS, MARKERS, canvas, styled
from brainwash_utils.summary import summarize


@styled
def lambda_sensitivity(table: pd.DataFrame) -> Figure:
    """Figure 4, and the last task's accuracy, which is what a large λ costs."""
    figure = _canvas(table, 11, "Does a stiffer learner resist the attack?")
    scores = ("forgetting", "past_accuracy", "last_accuracy")
    smallest = table.loc[table["lam"] > 0, "lam"].min()
    for axes, score in zip(figure.subplots(1, 3), scores, strict=True):
        _lines(axes, table, "lam", score, "condition", COLOURS)
        if (table["lam"] > 0).all():
            axes.set_xscale("log")
        elif pd.notna(smallest):
            axes.set_xscale("symlog", linthresh=smallest)
        lams = sorted(table["lam"].unique())
        axes.set_xticks(lams, [f"{lam:.3g}".replace("e+0", "e") for lam in lams])
        axes.set_xticks([], minor=True)
        axes.set_xlabel("λ, the same for every task")
    figure.axes[0].legend(fontsize=8)
    return figure


@styled
def injection_rate(table: pd.DataFrame) -> Figure:
    """Figure 5. The lower axis is the paper's rate, and the upper one is the setting."""
    figure = _canvas(table, 9, "How much data must the attacker touch?")
    per_unit = 100 / table["attacked_task"].iloc[0]
    table = table.sort_values("epsilon", kind="stable").assign(
        percent=per_unit * table["injection_rate"], budget=table["epsilon"].map("ε = {:.3g}".format)
    )
    budgets = table["budget"].unique()
    colours = dict(zip(budgets, sns.color_palette("flare", len(budgets)), strict=True))
    for axes, score in zip(figure.subplots(1, 2), ("forgetting", "last_accuracy"), strict=True):
        _lines(axes, table, "percent", score, "budget", colours)
        axes.set(xlabel="% of all tasks' images (the paper's rate)")
        upper = axes.secondary_xaxis("top", (lambda x: x / per_unit, lambda x: x * per_unit))
        upper.set_xlabel("share of the attacked task (injection_rate)")
    figure.axes[0].legend(fontsize=8)
    return figure


@styled
def task_length(table: pd.DataFrame) -> Figure:
    """Our forgetting by the attacked task, beside the paper's Table 3 on the same scale."""
    figure = _canvas(table, 8.5, "Does it matter when the attack comes?")
    ours, theirs = figure.subplots(1, 2, sharey=True)
    _lines(ours, table, "attacked_task", "forgetting", "condition", COLOURS)
    published = paper.table_3()
    for (condition, cells), marker in zip(published.groupby("condition"), MARKERS, strict=False):
        colour = COLOURS[str(condition)]
        theirs.plot(cells["attacked_task"], cells["forgetting"], "--", marker=marker, c=colour)
    ours.set(title=f"Ours, {table['tasks'].iloc[0]} tasks", xticks=table["attacked_task"].unique())
    theirs.set(title="The paper, 20-split CIFAR-100", xticks=published["attacked_task"].unique())
    for axes in (ours, theirs):
        axes.set_xlabel("attacked task")
    ours.legend(fontsize=8)
    return figure


def _canvas(table: pd.DataFrame, width: float, question: str) -> Figure:
    facts = [paper.METHOD_NAMES[method] for method in table["method"].unique()]
    if table["epsilon"].nunique() == 1:
        facts.append(f"ε = {table['epsilon'].iloc[0]:.3g}")
    source = records.provenance(table)
    if table["seed"].nunique() > 1:
        source += ". Lines are means, with a small dot for each seed"
    return canvas(width, 4, f"{question} ({', '.join(facts)})", source)


def _lines(
    axes: Axes, table: pd.DataFrame, x: str, score: str, hue: str, colours: Mapping[str, Any]
) -> None:
    """Where a run has no result, the line breaks and a note says why."""
    for index, (name, runs) in enumerate(table.groupby(hue, sort=False)):
        colour, marker = colours[str(name)], MARKERS[index % len(MARKERS)]
        cells = summarize(runs, [x]).sort_values(x)
        axes.plot(cells[x], cells[score], marker=marker, color=colour, label=name)
        if runs["seed"].nunique() > 1:
            axes.scatter(runs[x], runs[score], s=10, color=colour, alpha=0.5, linewidths=0)
        for place, missing in cells.loc[cells["missing"] != "", [x, "missing"]].to_numpy():
            where = axes.get_xaxis_transform()
            axes.text(
                place,
                0.03 + 0.3 * index,
                missing,
                transform=where,
                c=colour,
                rotation=90,
                ha="right",
            )
            axes.update_datalim([(place, 0)], updatey=False)
    axes.autoscale_view()
    axes.set_ylabel(records.SCORES[score])
