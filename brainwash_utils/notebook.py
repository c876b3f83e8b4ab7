"""What the notebooks share: reading their parameters, and showing figures, source and verdicts."""

import ast
import inspect
import io
import textwrap
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure

from brainwash_utils import claims, grids, plots, records, studies
from brainwash_utils.config import Settings, check_names
from brainwash_utils.errors import UserError
from brainwash_utils.stages.base import Stage
from brainwash_utils.stages.plan import Plan, Streams

LABELS = {"holds": "Holds", "does not hold": "DOES NOT HOLD", "unclear": "Unclear"}


class Page:
    """One notebook's parameters. Pass `globals()`, straight after the parameters cell.

    `varies` names the settings that the notebook sets for itself, and `sweeps` those that may be
    lists. `usual` holds the notebook's own defaults, which come before the preset's.
    """

    def __init__(
        self,
        namespace: dict[str, Any],
        varies: tuple[str, ...] = (),
        sweeps: tuple[str, ...] = (),
        usual: Mapping[str, Any] | None = None,
    ) -> None:
        self.figure_folder: str | None = namespace.get("figure_folder")
        check_names(set(_last_parameters(namespace)) - {"figure_folder"})
        given = {name: namespace.get(name) for name in Settings.model_fields}
        given = {**(usual or {}), **{name: v for name, v in given.items() if v is not None}}
        axes = {name: grids.values(name, value) for name, value in given.items()}
        for name, values in axes.items():
            if name in varies:
                print(f"This notebook sets {name} itself, so {name}={given[name]} is not used.")
            elif len(values) > 1 and name not in sweeps:
                print(f"This notebook takes one {name}, so it uses {name}={values[0]}.")
        self.settings = {
            name: values if name in sweeps else values[0]
            for name, values in axes.items()
            if name not in varies
        }
        """Only those that were given, so that the rest follow the preset."""
        self.stages: list[Stage] = []
        """All that the notebook will compute. A dry run reads this."""
        self._streams: Streams = {}
        first = {name: values[0] for name, values in axes.items()}
        (self.plan,) = studies.plans([first], self._streams)  # refuses a bad value or data folder

    def will_run(self, cells: Iterable[grids.Cell], *, attack: bool = True) -> list[Plan]:
        """Check and announce experiments. Without `attack`, they end with the inversion."""
        plans = studies.plans(cells, self._streams)
        for plan in plans:
            self.stages += plan.stages if attack else plan.until_inversion()
        return plans

    def run(self, plans: list[Plan], name: str | None = None) -> pd.DataFrame:
        """A row for each. Divergence is a finding, but any other failure stops the notebook."""
        table = studies.table(plans)
        if name and self.figure_folder:
            runs = records.as_text(table).to_csv(index=False, lineterminator="\n")
            self.save(runs, f"{name}_runs.csv")
        if failed := table.loc[table["status"] == "failed", "error"].tolist():
            raise UserError(f"{len(failed)} cell(s) failed; the store keeps the rest. {failed[0]}")
        return table

    def show(self, figure: Figure, name: str) -> None:
        """Display a figure, and save it if the notebook was given a `figure_folder`."""
        if self.figure_folder:
            for suffix in ("png", "pdf"):
                plots.save(figure, Path(self.figure_folder) / f"{name}.{suffix}")
        png = io.BytesIO()
        figure.savefig(png, format="png")
        display(Image(png.getvalue()))

    def save(self, text: str, file_name: str) -> None:
        """Write a table beside the figures, if the notebook was given a `figure_folder`."""
        if self.figure_folder:
            folder = Path(self.figure_folder)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / file_name).write_bytes(text.encode())


def _last_parameters(namespace: dict[str, Any]) -> list[str]:
    """The names in the latest parameters cell, ours or papermill's. It only warns of a typo."""
    cells = [cell for cell in namespace.get("In", []) if cell.startswith("# Parameters")]
    statements = ast.parse(cells[-1]).body if cells else []
    targets = [t for line in statements if isinstance(line, ast.Assign) for t in line.targets]
    return [target.id for target in targets if isinstance(target, ast.Name)]


def source(*functions: Callable[..., object]) -> None:
    """The package's own code, so that a notebook holds no second copy of it."""
    code = "\n\n".join(textwrap.dedent(inspect.getsource(function)) for function in functions)
    display(Markdown(f"```python\n{code}```"))


def scores(table: pd.DataFrame, by: str = "condition") -> None:
    """The table's scores side by side, under a line that says where they come from."""
    captioned(records.side_by_side(table, by), table)


def captioned(layout: pd.DataFrame, runs: pd.DataFrame) -> None:
    print(records.provenance(runs))
    display(layout)


def verdict(claim: str, holds: bool) -> None:
    """A line that stays the same when the numbers jitter, and changes when the finding does."""
    print(f"{LABELS['holds' if holds else 'does not hold']}: {claim}")


def check_harm(table: pd.DataFrame) -> None:
    """The one finding of a study that no seed should overturn, for nbval to compare."""
    attacked = (table["condition"] == "reckless") & (table["injection_rate"] > 0)
    clean = (table["condition"] == "clean") | (table["injection_rate"] == 0)
    verdict(
        "on average, the victim ends up worse over all its tasks with reckless noise than without",
        table.loc[attacked, "mean_accuracy"].mean() < table.loc[clean, "mean_accuracy"].mean(),
    )


Claims = Callable[[pd.DataFrame], Mapping[str, "pd.Series[float]"]]
"""From a table to each claim's difference by seed, which is above zero if the claim is true."""


def verdicts(differences: Claims, *tables: pd.DataFrame) -> None:
    for table in tables:
        print(records.provenance(table))
        for claim, difference in differences(table).items():
            outcome, evidence = claims.judge(difference)
            print(f"  {LABELS[outcome]}: {claim}\n      {evidence}")
        print()
