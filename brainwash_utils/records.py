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
    "mean_accuracy": "mean accuracy (%)",
}


def recorded(name: str) -> pd.DataFrame:
    """Our runs in figures/results/NAME.csv."""
    return pd.read_csv(assets.RESULTS / f"{name}.csv", dtype={"commit": str})


def existing(path: Path) -> pd.DataFrame:
    """The rows already in a results file, as text. Any other kind of file is refused."""
    if not path.exists() or path.stat().st_size == 0:
        return pd.DataFrame()
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
    except ValueError as error:
        raise UserError(f"Cannot add to {path}: {error}") from error
    # If rows have more fields than the header, pandas makes an index of the first, which is lost.
    regular = isinstance(table.index, pd.RangeIndex)
    if not (regular and {"preset", "seed", "bwt", "commit"} <= set(table.columns)):
        raise UserError(f"Cannot add to {path}: it is not a comma-separated table of results.")
    return table


def record(table: pd.DataFrame, path: Path) -> None:
    """Add rows to a CSV file. One that is already there, to the letter, is not added again."""
    measured = [name for name in table.select_dtypes("float") if name not in Settings.model_fields]
    rows = table.round(dict.fromkeys(measured, 3)).assign(commit=_commit())
    rows = rows.astype(object).where(rows.notna(), "").astype(str)
    # A spreadsheet would run a folder name such as =A1 as a formula.
    rows["dataset"] = rows["dataset"].str.replace(r"^(?=[=+\-@\t\r])", "'", regex=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        merged = pd.concat([existing(path), rows]).drop_duplicates()
        publish(path, merged.to_csv(index=False, lineterminator="\n").encode())


def _commit() -> str:
    """The checkout's commit, with a + if the package has changed since; else the version."""

    def git(*words: str) -> str:
        command = ["git", "-C", str(assets.PACKAGE), *words]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()

    if (assets.ROOT / ".git").exists() and (commit := git("rev-parse", "--short=10", "HEAD")):
        return commit + ("+" if git("status", "--porcelain", ".") else "")
    return f"v{version('brainwash-utils')}"


def side_by_side(table: pd.DataFrame, by: str = "condition") -> pd.DataFrame:
    """A column for each value of `by`, holding the mean of each score over the table's seeds."""
    scores = [name for name in SCORES if name in table]
    means = table.groupby(by, sort=False)[scores].mean().rename(columns=SCORES)
    return means.T.rename_axis(columns=None).round(1)


def provenance(table: pd.DataFrame) -> str:
    """The line that says where a table's or a figure's numbers come from."""

    def values(name: str) -> str:
        return ", ".join(str(value) for value in table[name].unique())

    rows = table[[name for name in Settings.model_fields if name != "threads"]].iterrows()
    changes = dict.fromkeys(change for _, row in rows for change in resolve(dict(row)).departures())
    changed = f" with {' '.join(changes)}" if changes else ""
    seeds = "seeds" if table["seed"].nunique() > 1 else "seed"
    return (
        f"Our run: preset {values('preset')}{changed}, {values('dataset')} "
        f"({values('evaluate_on')} images), {seeds} {values('seed')}"
    )
