"""`brainwash sweep` and `brainwash search`: what they print."""

import pandas as pd

from brainwash_utils import records, tables
from brainwash_utils.summary import summarize

SHOWN = ("forgetting", "last_accuracy", "mean_accuracy")
ASCII = str.maketrans({"−": "-", "±": "+-"})


def means(runs: pd.DataFrame) -> str:
    cells = summarize(runs)
    shown = cells.loc[:, :"seeds"].drop(columns=["preset", "attack", "mode"], errors="ignore")
    for score in SHOWN:
        texts = [tables.cell_text(cell, score) for cell in cells.to_dict("records")]
        shown[score] = [text.translate(ASCII) for text in texts]
    errors = runs.loc[runs["status"] != "ok", "error"].unique()
    return "\n".join([records.provenance(runs), "", shown.to_string(index=False), *errors])


def winners(runs: pd.DataFrame) -> str:
    lines = []
    for (dataset, method), tried in runs.groupby(["dataset", "method"], sort=False):
        best = tried[tried["best"]].drop_duplicates(["lam", "lam_aux"])
        for lam, lam_aux in best[["lam", "lam_aux"]].to_numpy():
            edge = tried["lam"].nunique() > 1 and lam in (tried["lam"].min(), tried["lam"].max())
            lines.append(
                f"Best for {method} on {dataset}: lam={lam:g}"
                + (f" lam_aux={lam_aux:g}" if tried["lam_aux"].any() else "")
                + (". That is an end of the range, so try beyond it." if edge else "")
            )
    return "\n".join(lines) or "No value finished on every seed."
