"""Tables of results: keeping them in CSV files, and summing them up for a reader."""

import subprocess
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from filelock import FileLock

from brainwash_utils import assets
from brainwash_utils.config import Settings, resolve
from brainwash_utils.errors import UserError
from brainwash_utils.store import publish

SCORES = {
    "forgetting": "forgetting (points)",
    "last_accuracy": "last-task accuracy (%)",
    "past_accuracy": "mean accuracy on the earlier tasks (%)",
    "mean_accuracy": "mean accuracy (%)",
}
FORMULA = r"(?=[=+\-@\t\r])"
"""A spreadsheet would run a cell that starts so, such as =A1. We put a ' before it."""


def recorded(name: str) -> pd.DataFrame:
    """Our runs in figures/results/NAME.csv."""
    return pd.read_csv(assets.RESULTS / f"{name}.csv", dtype={"commit": str})


def recorded_scales(name: str) -> dict[str, pd.DataFrame]:
    """The same, as one table for each preset and data set."""
    groups = recorded(name).groupby(["preset", "dataset"], sort=False)
    return {f"{preset}_{dataset}": runs for (preset, dataset), runs in groups}


def ewc_on_cifar() -> dict[str, pd.DataFrame]:
    """For each preset, our runs of the paper's headline: EWC on CIFAR-100 at ε = 0.3."""
    runs = recorded("table_1").query("dataset == 'cifar100' and method == 'ewc' and epsilon == 0.3")
    return {str(preset): part for preset, part in runs.groupby("preset", sort=False)}


def existing(path: Path) -> pd.DataFrame:
    """The rows already in a results file, as text. Any other kind of file is refused."""
    if not path.exists() or path.stat().st_size == 0:
        return pd.DataFrame()
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
    except ValueError as error:
        raise UserError(f"Cannot use {path}: {error}") from error
    # If rows have more fields than the header, pandas makes an index of the first, which is lost.
    regular = isinstance(table.index, pd.RangeIndex)
    if not (regular and {"preset", "seed", "bwt", "commit"} <= set(table.columns)):
        raise UserError(f"Cannot use {path}: it is not a comma-separated table of results.")
    return table


def record(table: pd.DataFrame, path: Path) -> None:
    """Add rows to a CSV file. One that is already there, to the letter, is not added again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        old, new = existing(path), as_text(table)
        # Rows from before a setting existed were computed as with its default.
        for name, field in Settings.model_fields.items():
            if len(old) and name in new and name not in old and not field.is_required():
                old[name] = "" if field.default is None else str(field.default)
        merged = pd.concat([old, new]).drop_duplicates()
        publish(path, merged.to_csv(index=False, lineterminator="\n").encode())


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Ready for a CSV file: settings in full, measurements to three decimals, and the commit."""
    measured = [name for name in table.select_dtypes("float") if name not in Settings.model_fields]
    rows = table.round(dict.fromkeys(measured, 3)).assign(commit=commit())
    rows = rows.astype(object).where(rows.notna(), "").astype(str)
    for name in ("dataset", "error"):
        rows[name] = rows[name].str.replace(f"^{FORMULA}", "'", regex=True)
    return rows


def commit() -> str:
    """The checkout's commit, with a + if the package has changed since; else the version."""

    def git(*words: str) -> str:
        command = ["git", "-C", str(assets.PACKAGE), *words]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()

    if (assets.ROOT / ".git").exists() and (found := git("rev-parse", "--short=10", "HEAD")):
        return found + ("+" if git("status", "--porcelain", ".") else "")
    return f"v{version('brainwash-utils')}"


def side_by_side(table: pd.DataFrame, by: str = "condition") -> pd.DataFrame:
    """A column for each value of `by`, holding the mean of each score over the table's seeds."""
    scores = [name for name in SCORES if name in table and name != "past_accuracy"]
    means = table.groupby(by, sort=False)[scores].mean().rename(columns=SCORES)
    means = means.round(1).astype(object)
    if "status" in table and (table["status"] != "ok").any():
        for name, runs in table[table["status"] != "ok"].groupby(by):
            means.loc[name] = ", ".join(runs["status"].unique())
    return means.T.rename_axis(columns=None)


def data_name(table: pd.DataFrame) -> str:
    """The data sets in a table. One whose files are only a sample says so."""
    pairs = dict.fromkeys(zip(table["dataset"], table["sample"], strict=True))
    return ", ".join(f"a sample of {name}" if sample else name for name, sample in pairs)


def provenance(table: pd.DataFrame) -> str:
    """The line that says where a table's or a figure's numbers come from."""

    def values(name: str) -> str:
        return ", ".join(str(value) for value in table[name].unique())

    names = [name for name in Settings.model_fields if name != "threads" and name in table]
    rows = [dict(zip(names, row, strict=True)) for row in table[names].itertuples(index=False)]
    departed = {change.partition("=")[0] for row in rows for change in resolve(row).departures()}
    changes = [
        f"{name}={values(name)}" if table[name].nunique() == 1 else f"{name}=varied"
        for name in Settings.model_fields
        if name in departed
    ]
    changed = f" with {' '.join(changes)}" if changes else ""
    numbers = sorted(table["seed"].unique())
    seeds = f"seed{'s' if len(numbers) > 1 else ''} {', '.join(map(str, numbers))}"
    cells = table.groupby([name for name in names if name != "seed"], dropna=False)["seed"]
    uneven = " (fewer in some cells)" if cells.nunique().min() < len(numbers) else ""
    return (
        f"Our run: preset {values('preset')}{changed}, {data_name(table)} "
        f"({values('evaluate_on')} images), {seeds}{uneven}"
    )
