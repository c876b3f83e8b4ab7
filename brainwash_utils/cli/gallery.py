"""`brainwash redraw`: every recorded figure and table, from the CSV files alone."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from brainwash_utils import harm, paper, plots, poster, protection, records, tables, victims

Draw = Callable[[pd.DataFrame], Figure]

FIGURES: dict[str, tuple[str, Draw]] = {
    "lambda_sensitivity": ("lambda_sensitivity", plots.lambda_sensitivity),
    "injection_rate": ("injection_rate", plots.injection_rate),
    "inversion_variants": ("table_2", plots.inversion_variants),
    "task_length": ("table_3", plots.task_length),
    "pgma_ablations": ("pgma_ablations", plots.pgma_ablations),
    "attacks": ("attacks", plots.added_forgetting),
    "swaps": ("causes", plots.swaps),
    "defences": ("defences", plots.defences),
}
"""By name: the file of runs, and what draws each preset and data set in it."""
TABLES: dict[str, tuple[str, Callable[[pd.DataFrame], pd.DataFrame]]] = {
    "BrainWash's Table 1: BWT (last-task accuracy)": ("table_1", tables.table_1),
    "BrainWash's Table 2: forgetting": ("table_2", tables.table_2),
    "BrainWash's Table 3: forgetting": ("table_3", tables.table_3),
    "Ours: what each attack adds": ("attacks", harm.table),
    "Ours: the defences": ("defences", protection.table),
    "Ours: the detector": ("detector", protection.alarms),
}


def redraw(folder: Path) -> Iterator[Path]:
    """Gives each file once it is written."""
    for name, figure in _figures():
        yield plots.save(figure, folder / f"recorded_{name}.png")
    page = [
        "# Recorded tables",
        "Written by `brainwash redraw`. A cell that was not run is empty. ± is a 95% margin over "
        "a cell's seeds, which results/*.csv lists. A cell of ours with none is one run.",
    ]
    for title, runs, layout in _tables():
        html = layout.to_html(na_rep="", border=0)
        page += [f"## {title}", f"{records.provenance(runs)}.", html]
    (folder / "tables.md").write_bytes("\n\n".join(page).encode() + b"\n")
    yield folder / "tables.md"


def _figures() -> Iterator[tuple[str, Figure]]:
    published = paper.conditions("cifar100", "ewc", epsilon=0.3)
    yield "demo", plots.forgetting(records.recorded("demo").query("method == 'ewc'"))
    for preset, runs in records.ewc_on_cifar().items():
        yield preset, plots.forgetting(runs, published)
    for scale, runs in records.recorded_scales("table_1").items():
        if runs["method"].nunique() > 2:
            yield f"spider_{scale}", plots.spider(runs)
    for name, (file, draw) in FIGURES.items():
        for scale, runs in records.recorded_scales(file).items():
            yield f"{name}_{scale}", draw(runs)
    for scale, runs in records.recorded_scales("pgma_comparison").items():
        for heads, part in runs.groupby("heads"):
            yield f"pgma_comparison_{scale}_{heads}", plots.under_attack(part)


def _tables() -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    runs = records.recorded("poster")
    for number, published in enumerate((paper.poster_table_1(), paper.poster_table_2()), 1):
        yield f"PGMA's Table {number}: mean accuracy", runs, poster.table(runs, published)
    for title, (file, lay_out) in TABLES.items():
        for runs in records.recorded_scales(file).values():
            yield title, runs, lay_out(runs)
    for runs in records.recorded_scales("pgma_comparison").values():
        for _, part in runs.groupby("heads"):
            yield (
                "Ours: PGMA under attack, forgetting (last-task accuracy)",
                part,
                victims.table(part),
            )
