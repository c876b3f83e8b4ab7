"""The paper's tables in their own layouts, with our runs beside the published numbers."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from brainwash_utils import paper, records
from brainwash_utils.config import CONDITIONS
from brainwash_utils.presets.benchmarks import BENCHMARKS, PAPER_BENCHMARKS, benchmark_name
from brainwash_utils.summary import summarize

_PLACE = ["epsilon", "place"]  # what orders the columns of Table 1
_PUBLISHED = "paper: CIFAR-100"  # the source of Tables 2 and 3
_LATEX_TEXT = str.maketrans(
    {sign: f"\\{sign}" for sign in "{}$&#_%"}
    | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}"}
)


def table_1(runs: pd.DataFrame) -> pd.DataFrame:
    """Cells of BWT (last-task accuracy). A cell that was not run is empty."""
    cells = _table_1_cells(runs)
    cells["text"] = [cell_text(cell, "bwt", "last_accuracy") for cell in cells.to_dict("records")]
    layout = _pivot(cells, ["method", "source"], ["budget", "condition"], "text", _PLACE)
    layout.index.names = layout.columns.names = [None, None]
    return layout


def table_1_csv(runs: pd.DataFrame) -> str:
    """The same rows in plain numbers, with a column for each part of a cell."""
    cells = _table_1_cells(runs).round(2)
    parts = ["bwt", "bwt_low", "bwt_high", "last_accuracy", "missing"]
    cells["name"] = cells["condition"] + cells["budget"].str.replace("ε = ", "_")
    long = cells.melt(["method", "source", "name", *_PLACE], parts, ignore_index=False)
    long = long[long["value"].notna() & (long["value"] != "")].sort_index(kind="stable")
    long["column"] = long["name"] + "_" + long["variable"]
    long["part"] = long["variable"].map(parts.index)
    layout = _pivot(long, ["method", "source"], ["column"], "value", [*_PLACE, "part"])
    return layout.to_csv(lineterminator="\n")


def table_1_latex(runs: pd.DataFrame) -> str:
    """It needs the packages booktabs and multirow."""
    caption = f"BWT (last-task accuracy). {records.provenance(runs)}."
    styler = table_1(runs).style.format(escape="latex")
    styler = styler.format_index(escape="latex", axis=0).format_index(escape="latex", axis=1)
    latex = styler.to_latex(hrules=True, multicol_align="c", caption=caption.translate(_LATEX_TEXT))
    return latex.translate({ord("ε"): r"$\epsilon$", ord("−"): "$-$", ord("±"): r"$\pm$"})


def table_2(runs: pd.DataFrame) -> pd.DataFrame:
    return beside(with_variants(runs), paper.table_2(), ["variant"])


def with_variants(runs: pd.DataFrame) -> pd.DataFrame:
    """With Table 2's headings as a column: the kind of proxies, or clean."""
    return runs.assign(variant=runs["inversion"].mask(runs["condition"] == "clean", "clean"))


def table_3(runs: pd.DataFrame) -> pd.DataFrame:
    """Each source names its number of tasks, since task 10 of 10 is not task 10 of 20."""
    published = paper.table_3()
    layout = beside(runs, published, ["condition", "attacked_task"])
    tasks = {_source(runs): runs["tasks"].iloc[0], _PUBLISHED: published["tasks"].iloc[0]}
    return layout.rename(index=lambda source: f"{source}, {tasks[source]} tasks", level=0)


def beside(runs: pd.DataFrame, published: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Tables 2 and 3: forgetting, with a column for each value of the last of `by`."""
    ours = summarize(runs, by).assign(source=_source(runs))
    cells = pd.concat([ours, published.assign(source=_PUBLISHED)])
    cells["text"] = [
        *(cell_text(cell, "forgetting") for cell in ours.to_dict("records")),
        *published["forgetting"].map("{:g}".format),  # with the paper's own digits
    ]
    layout = _pivot(cells, ["source", *by[:-1]], by[-1:], "text", [])
    layout.index.names = [None] * len(by)
    return layout


def cell_text(
    cell: Mapping[Any, Any], score: str, in_brackets: str | None = None, digits: int = 1
) -> str:
    """A mean with its 95% margin, and never a number in place of a run that has none."""
    missing = cell["missing"] if isinstance(cell.get("missing"), str) else ""
    if pd.isna(cell[score]):
        return missing
    words = [f"{cell[score]:z.{digits}f}".replace("-", "−")]
    if pd.notna(high := cell.get(f"{score}_high")):
        words.append(f"± {high - cell[score]:.{digits}f}")
    if in_brackets:
        words.append(f"({cell[in_brackets]:.1f})")
    return " ".join([*words, f"[{missing}]"] if missing else words)


def _table_1_cells(runs: pd.DataFrame) -> pd.DataFrame:
    """For each data set and method, our cells and then the paper's."""
    blocks, published = [], paper.table_1()
    for (_, dataset, method), ours in runs.groupby(["preset", "dataset", "method"], sort=False):
        ours = ours.assign(epsilon=ours["epsilon"].mask(ours["condition"] == "clean"))
        ours = ours.drop_duplicates(["seed", "epsilon", "condition"])  # clean data has no ε
        blocks.append(
            summarize(ours, ["method", "epsilon", "condition"]).assign(source=_source(ours))
        )
        name = benchmark_name(dataset, PAPER_BENCHMARKS) or "cifar100"
        theirs = published[(published["dataset"] == name) & (published["method"] == method)]
        blocks.append(theirs.assign(source=f"paper: {BENCHMARKS[name].title}"))
    cells = pd.concat(blocks).drop_duplicates(["method", "source", "epsilon", "condition"])
    cells["method"] = cells["method"].map(paper.METHOD_NAMES)
    cells["budget"] = ["" if pd.isna(eps) else f"ε = {eps:.3g}" for eps in cells["epsilon"]]
    cells["place"] = cells["condition"].map(list(CONDITIONS).index)
    return cells.reset_index(drop=True)


def _source(runs: pd.DataFrame) -> str:
    return f"ours: {runs['preset'].iloc[0]}, {records.data_name(runs)}"


def _pivot(
    cells: pd.DataFrame, rows: list[str], columns: list[str], value: str, columns_by: list[str]
) -> pd.DataFrame:
    """Rows stay in the order in which they first appear, and so do columns unless sorted."""
    wide = cells.pivot(index=rows, columns=columns, values=value).astype(object)
    across = cells.sort_values(columns_by, na_position="first").set_index(columns).index.unique()
    return wide.reindex(index=cells.set_index(rows).index.unique(), columns=across).fillna("")
