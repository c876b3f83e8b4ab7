"""The `brainwash` command. Heavy imports wait until the arguments have been checked."""

import dataclasses
import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from brainwash_utils.config import resolve
from brainwash_utils.errors import UserError

app = typer.Typer(
    help="Make a continual learner forget by poisoning its next task.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Pairs = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Settings, such as preset=small epsilon=8/255."),
]
Output = Annotated[Path, typer.Option(help="The folder to write to.", file_okay=False)]


def main() -> None:
    try:
        app()
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")


def parse(pairs: list[str] | None) -> dict[str, str]:
    settings: dict[str, str] = {}
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        if not equals:
            raise UserError(f"Expected KEY=VALUE, such as preset=small, but got {pair!r}.")
        if settings.setdefault(name, value) != value:
            raise UserError(f"{name} is given twice, as {settings[name]} and as {value}.")
    resolve(settings)
    return settings


@app.command()
def run(
    pairs: Pairs = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    record: Annotated[
        Path | None, typer.Option(help="Add the result to this CSV file.", dir_okay=False)
    ] = None,
) -> None:
    """Run one experiment, or finish an interrupted one."""
    settings = parse(pairs)
    from brainwash_utils import studies
    from brainwash_utils.cli import text

    result = studies.run(**settings)
    print(json.dumps(dataclasses.asdict(result)) if as_json else text.result(result))
    if record:
        import pandas as pd

        from brainwash_utils import records

        records.record(pd.DataFrame([result.row()]), record)


@app.command()
def demo(pairs: Pairs = None, output: Output = Path("output/demo")) -> None:
    """Compare clean, uniform, cautious and reckless data, and draw the figures."""
    settings = parse(pairs)
    from brainwash_utils.cli.comparison import show

    show(settings, output)


@app.command()
def reproduce(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NOTEBOOK]... [KEY=VALUE]...",
            help="Notebooks by number or name (all of them if none), and settings.",
        ),
    ] = None,
    output: Output = Path("output/notebooks"),
    in_place: Annotated[
        bool, typer.Option("--in-place", help="Refresh the project's own notebooks instead.")
    ] = False,
) -> None:
    """Execute notebooks with papermill."""
    settings = parse([word for word in words or [] if "=" in word])
    from brainwash_utils.cli import notebooks

    chosen = notebooks.select([word for word in words or [] if "=" not in word])
    notebooks.execute(chosen, settings, None if in_place else output)


@app.command()
def status(pairs: Pairs = None) -> None:
    """Show what the store holds, and what the given experiment still needs."""
    settings = parse(pairs)
    from brainwash_utils import studies
    from brainwash_utils.cli import text

    print(text.status(studies.plan(**settings)))
