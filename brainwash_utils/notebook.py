"""What the notebooks share: reading their parameters, and showing figures, source and verdicts."""

import ast
import inspect
import io
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure

from brainwash_utils import plots, records, studies
from brainwash_utils.config import Settings


class Page:
    """One notebook's parameters. Pass `globals()`, straight after the parameters cell.

    `varies` names the settings that the notebook sets for itself.
    """

    def __init__(self, namespace: dict[str, Any], varies: tuple[str, ...] = ()) -> None:
        self.figure_folder: str | None = namespace.get("figure_folder")
        names = {*Settings.model_fields, *_last_parameters(namespace)} - {"figure_folder"}
        given = {name: namespace[name] for name in sorted(names) if name in namespace}
        self.plan = studies.plan(**given)  # refuses a bad name, value, device or data folder
        checked = self.plan.settings.model_dump()
        self.settings = {
            name: checked[name]
            for name, value in given.items()
            if value is not None and name not in varies
        }
        """Only those that were given, so that the rest follow the preset."""
        for name in varies:
            if given.get(name) is not None:
                print(f"This notebook sets {name} itself, so {name}={given[name]} is not used.")

    def show(self, figure: Figure, name: str) -> None:
        """Display a figure, and save it if the notebook was given a `figure_folder`."""
        if self.figure_folder:
            plots.save(figure, Path(self.figure_folder) / f"{name}.png")
        png = io.BytesIO()
        figure.savefig(png, format="png")
        display(Image(png.getvalue()))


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
    print(records.provenance(table))
    display(records.side_by_side(table, by))


def verdict(claim: str, holds: bool) -> None:
    """A line that stays the same when the numbers jitter, and changes when the finding does."""
    print(f"{'Holds' if holds else 'DOES NOT HOLD'}: {claim}")
