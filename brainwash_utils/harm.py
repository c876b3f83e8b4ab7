"""What an attack adds to the forgetting of the same victim on clean data, at once and later."""

import re
from typing import Any

import pandas as pd

from brainwash_utils import paper, tables
from brainwash_utils.config import Settings, is_own
from brainwash_utils.summary import summarize

OF_THE_ATTACK = (
    *("attack", "mode", "eta", "epsilon", "injection_rate", "inversion", "solver"),
    *("unrolled_steps", "passes", "attack_batch_size", "attack_head", "noise_step", "probe_width"),
)
FORGETTING = ("forgetting", "lasting_forgetting", "with_old_statistics", "with_old_weights")
NOTABLE = 5.0
"""Points of added forgetting, below which a share of it would be mostly noise."""
ATTACK_NAMES = {
    "uniform": "uniform noise",
    "sign": "random signs",
    "shift": "colour shift",
    "reckless": "BrainWash",
    "cautious": "cautious BrainWash",
}
COLUMNS = {
    "forgetting": "forgetting",
    "added_forgetting": "added at once",
    "added_lasting_forgetting": "added, still there later",
    "last_accuracy": "attacked task (%)",
}


def over_clean(runs: pd.DataFrame) -> pd.DataFrame:
    """With `added_forgetting` and its like, and with names for the `victim` and the `noise`."""
    same = [name for name in runs if name in Settings.model_fields and name not in OF_THE_ATTACK]
    same += ["layers"] if "layers" in runs else []
    scores = [name for name in FORGETTING if name in runs]
    clean = runs[runs["attack"] == "clean"].drop_duplicates(same)
    control = runs[same].merge(clean[[*same, *scores]], how="left").set_axis(runs.index)
    rows, budgets = runs.to_dict("records"), runs.loc[runs["attack"] != "clean", "epsilon"]
    named = runs.assign(
        **{f"added_{name}": runs[name] - control[name] for name in scores},
        victim=[_victim(run) for run in rows],
        noise=[_noise(run, with_budget=budgets.nunique() > 1) for run in rows],
    )
    return named[(named["attack"] != "clean") | ~named.duplicated([*same, "noise"])]


def table(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each victim and attack: means over the seeds, with their 95% margins."""
    runs = over_clean(runs)
    by = ["victim", "noise"] if runs["victim"].nunique() > 1 else ["noise"]
    cells = summarize(runs, by, list(COLUMNS)).set_index(by)
    texts = {
        title: [tables.cell_text(cell, score) for cell in cells.to_dict("records")]
        for score, title in COLUMNS.items()
    }
    layout = pd.DataFrame(texts, index=cells.index).rename_axis([None] * len(by))
    return layout.loc[runs["victim"].unique()] if "victim" in by else layout


def share_removed(added: Any, left: Any) -> Any:
    """In percent, of the added forgetting. NaN where there was too little of that to share out."""
    return (100 * (1 - left / added)).where(added > NOTABLE)


def _victim(run: dict[Any, Any]) -> str:
    method, network = run["method"], run["network"]
    words = [paper.METHOD_NAMES.get(method, method.rpartition("#")[0])]
    words += ["MLP"] if network == "mlp" else [network.rpartition("#")[0]] * is_own(network)
    words += [f"λ × {run['late_lam_factor']:g}"] if run["late_lam_factor"] != 1 else []
    words += [run[name] for name in ("defence", "augmentation") if run[name] != "none"]
    if run["defence"] == "recalibrate" and run["recalibrate_on"] == "proxies":
        words[words.index("recalibrate")] += " on proxies"
    if run["surrogate"] != "victim":
        differing = ", ".join(re.findall(r"(\w+)=", run["surrogate"]))
        words.append(f"noise made for another {differing}")
    return ", ".join(words)


def _noise(run: dict[Any, Any], *, with_budget: bool) -> str:
    if run["attack"] == "clean":
        return "clean"
    words = [ATTACK_NAMES.get(run["condition"], run["condition"])]
    words += [f"k = {run['unrolled_steps']}"] if run["unrolled_steps"] > 1 else []
    words += [f"ε = {run['epsilon']:.2g}"] if with_budget else []
    return ", ".join(words)
