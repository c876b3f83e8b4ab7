import os
import subprocess
import sysconfig
from pathlib import Path

import pandas as pd
import torch

from brainwash_utils.config import resolve
from brainwash_utils.metrics import SCORES

ROOT = Path(__file__).parents[1]

TINY = {
    "device": "cpu",
    "tasks": 3,
    "images_per_class": 8,
    "width": 2,
    "epochs": 2,
    "batch_size": 8,
    "generator_epochs": 2,
    "proxies_per_task": 6,
    "inversion_steps": 3,
    "passes": 3,
    "attack_batch_size": 8,
}


def pairs(settings):
    return [f"{name}={value}" for name, value in settings.items()]


def command(program, *words, cwd=None, **environment):
    """Run a program of this Python environment as a user would."""
    return subprocess.run(
        [Path(sysconfig.get_path("scripts")) / program, *words],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | environment,
        check=False,
    )


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


def snapshot(network):
    return {name: tensor.clone() for name, tensor in network.state_dict().items()}


def fake_runs(**columns):
    """A table such as a sweep gives, from a few of its columns. A missing score has diverged."""
    table = pd.DataFrame(columns)
    usual = resolve({}).model_dump() | {"condition": "reckless", "sample": False, "error": ""}
    usual |= dict.fromkeys(SCORES, 50.0)
    table = table.assign(**{name: value for name, value in usual.items() if name not in table})
    diverged = table[list(SCORES)].isna().any(axis=1)
    table[list(SCORES)] = table[list(SCORES)].astype(float).mask(diverged)
    return table.assign(
        bwt=-table["forgetting"], status=diverged.map({True: "diverged", False: "ok"})
    )
