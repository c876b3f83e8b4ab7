import json
import os
import subprocess
import sys

import pytest
import torch

import brainwash_utils as bw
from brainwash_utils.config import OF_EXECUTION, Settings
from brainwash_utils.stages.attack import Invert
from brainwash_utils.store import Store
from tests.helpers import TINY, command, pairs, same


def outputs(**settings):
    """Every stage's tensors, copied out of the store."""
    bw.run(**TINY | settings)
    return {
        f"{stage.label} {name}": tensor.clone()
        for stage in bw.plan(**TINY | settings).stages
        for name, tensor in stage.tensors.items()
    }


def keys(**settings):
    return [stage.key for stage in bw.plan(**TINY | settings).stages]


def test_one_seed_gives_one_result_whatever_was_cached(empty_store):
    straight = outputs()
    empty_store()
    torch.manual_seed(123)
    bw.sweep(**TINY, attack=["uniform", "clean"], lam=[0, 1e4], attacked_task=[2, 3])
    bw.run(**TINY, mode="cautious")
    assert same(straight, outputs())


def test_a_sweep_runs_shared_stages_once_and_a_second_runs_none(computed):
    table = bw.compare(**TINY)
    assert len(computed) == 2 + 1 + 3 + 4  # earlier tasks, inversion, noises, last tasks
    assert table["condition"].tolist() == ["clean", "uniform", "cautious", "reckless"]
    assert table.equals(bw.compare(**TINY))
    assert table["bwt"].iloc[-1] == bw.run(**TINY).bwt
    assert len(computed) == 10


def test_a_mistake_in_a_sweeps_last_cell_stops_it_before_the_first(computed):
    with pytest.raises(bw.UserError, match="tasks=6"):
        bw.sweep(**TINY | {"tasks": [3, 6]})
    assert not computed


CHANGES = {
    "seed": 1,
    "tasks": 4,
    "attacked_task": 2,
    "images_per_class": 9,
    "method": "finetune",
    "lam": 10,
    "lam_aux": 0,
    "penalty": "explicit",
    "width": 3,
    "epochs": 1,
    "batch_size": 4,
    "learning_rate": 0.005,
    "attack": "uniform",
    "mode": "reckless",
    "eta": 1e-3,
    "epsilon": 0.1,
    "injection_rate": 0.5,
    "inversion": "plain",
    "proxies_per_task": 8,
    "inversion_steps": 4,
    "solver": "fast",
    "unrolled_steps": 2,
    "passes": 1,
    "attack_batch_size": 6,
    "attack_head": "fresh",
    "split": "shuffled",
    "heads": "shared",
    "network": "mlp",
    "late_lam_factor": 0.5,
    "augmentation": "crop",
    "defence": "blur",
    "surrogate": "seed=1",
    "precision": "bfloat16",
}
OWN_CHANGES = {
    "ewc": {"noise_step": 0.5, "probe_width": 0.6},  # CHANGES start from the exact solver
    "pgma": {
        "lam": 3,
        "lam_aux": 7,
        "optimizer": "sgd",
        "latent_size": 3,
        "generator_epochs": 1,
        "generated_share": 1,
        "inversion": "decoder",
    },
    "gr": {"lam": 7, "latent_size": 3, "generator_epochs": 1, "heads": "multi"},
    "imm": {"lam": 3, "merge": "mean", "newest_weight": 7},
    "er": {"buffer_size": 3, "heads": "shared"},
}


@pytest.mark.slow
def test_every_setting_changes_the_result_in_a_warm_store():
    tested_elsewhere = {"preset", "device", "threads", "dataset", "evaluate_on"}
    tested_elsewhere |= {"later_tasks", "recalibrate_on", "kept_images", *OF_EXECUTION}
    assert tested_elsewhere.union(CHANGES, *OWN_CHANGES.values()) == set(Settings.model_fields)

    def final_weights(**change):
        settings = TINY | {"mode": "cautious", "solver": "exact", "passes": 2, "method": "ancl"}
        settings |= {"lam": 100, "lam_aux": 10, "penalty": "implicit", "network": "resnet18"}
        settings |= change
        bw.run(**settings)
        return bw.plan(**settings).learning[-1].learner().network.state_dict()

    usual = final_weights()
    changes = [*CHANGES.items(), ("inversion", "real"), ("defence", "jpeg")]
    assert [name for name, value in changes if same(usual, final_weights(**{name: value}))] == []


@pytest.mark.parametrize("method", OWN_CHANGES)
def test_every_setting_of_one_method_changes_the_result(method):
    def final_weights(**change):
        settings = TINY | {"method": method, "width": 16, "lam": 1, "learning_rate": 0.01}
        settings |= {"newest_weight": 1} | change
        bw.run(**settings)
        return bw.plan(**settings).learning[-1].learner().network.state_dict()

    usual, changes = final_weights(), OWN_CHANGES[method].items()
    assert [name for name, value in changes if same(usual, final_weights(**{name: value}))] == []


@pytest.mark.parametrize(
    ("settings", "ignored"),
    [
        ({"attack": "clean"}, {"epsilon": 0.1, "passes": 9, "inversion": "plain"}),
        ({"attack": "uniform"}, {"mode": "cautious", "solver": "exact", "inversion_steps": 9}),
        ({"method": "finetune"}, {"lam": 7, "penalty": "explicit"}),
        ({"method": "mas"}, {"lam_aux": 7}),
        ({"method": "ewc"}, {"merge": "mean", "newest_weight": 2, "generator_epochs": 7}),
        ({"method": "gr"}, {"generated_share": 1, "lam_aux": 7, "attack_head": "fresh"}),
        ({"method": "pgma", "inversion": "decoder"}, {"inversion_steps": 9}),
        ({"mode": "reckless"}, {"eta": 7}),
        ({"attack": "statistics"}, {"solver": "exact", "attack_head": "fresh"}),
        ({"attack": "statistics"}, {"noise_step": 0.5, "probe_width": 0.6}),
        ({"solver": "exact"}, {"noise_step": 0.5, "probe_width": 0.6}),
        ({"attack": "shift"}, {"surrogate": "seed=1", "buffer_size": 7, "kept_images": 7}),
        ({"defence": "task_statistics"}, {"kept_images": 7, "recalibrate_on": "proxies"}),
        ({"inversion": "real"}, {"inversion_steps": 9}),
        ({"attack": "clean"}, {"attack": "brainwash", "epsilon": 0}),
        ({"lam": 500000}, {"lam": "5e5"}),
    ],
)
def test_settings_that_play_no_part_stay_out_of_the_keys(settings, ignored):
    assert keys(**settings) == keys(**settings | ignored)


def test_sequences_share_their_prefixes_and_validation_shares_nothing():
    assert keys(attack="clean")[:2] == keys(attack="clean", attacked_task=2)
    assert keys(lam=1)[0] == keys(lam=2)[0]
    assert not set(keys()) & set(keys(evaluate_on="validation"))


def test_a_stage_computed_with_other_threads_is_not_served():
    assert not set(keys(threads=1)) & set(keys(threads=2))


def test_a_new_version_changes_the_keys_of_its_stage_and_those_after(monkeypatch):
    before = keys()
    monkeypatch.setattr(Invert, "version", Invert.version + 1)
    kept = [old == new for old, new in zip(before, keys(), strict=True)]
    assert kept == [True, True, False, False, False]


def test_only_the_injected_share_of_the_task_is_changed():
    clean = bw.plan(**TINY, attack="clean").poisoned_task().images
    poisoned = bw.plan(**TINY, injection_rate=0.25).poisoned_task().images
    assert (poisoned != clean).flatten(1).any(dim=1).sum() == len(clean) / 4


def test_the_thread_count_is_used_and_then_put_back():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert "with 1 thread" in bw.run(**TINY, attack="clean", threads=1).hardware
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)


DIE_AT_FIRST_NEW_CHECKPOINT = """
import json, os, sys
import brainwash_utils as bw
from brainwash_utils import store
from brainwash_utils.stages import base

base.CHECKPOINT_SECONDS, write = 0, store.File.write

def write_and_die(file, tensors, info):
    write(file, tensors, info)
    if info.get("done") == 1 and info["label"] != "learn task 1":
        os._exit(9)  # like kill -9, this runs no clean-up

store.File.write = write_and_die
bw.run(**json.loads(sys.argv[1]))
"""


@pytest.mark.slow
def test_a_run_killed_in_every_stage_ends_like_an_unbroken_one(empty_store):
    straight = outputs()
    empty_store()
    script = [sys.executable, "-c", DIE_AT_FIRST_NEW_CHECKPOINT, json.dumps(TINY)]
    for stage in bw.plan(**TINY).stages[1:]:
        # A stage that began again, and did not resume, would die at the same place for ever.
        assert subprocess.run(script, check=False).returncode == 9
        assert stage.entry.state == "partial"
    assert (
        "partial 50%    learn poisoned task 3"
        in command("brainwash", "status", *pairs(TINY)).stdout
    )
    assert same(straight, outputs())
    assert not list(Store().root.rglob("*.partial.*"))


@pytest.mark.parametrize("kept", [0, 20, -1])
def test_cut_off_files_are_computed_again(kept):
    whole = outputs()
    for path in Store().root.rglob("*.safetensors"):
        os.truncate(path, kept % path.stat().st_size)
    assert same(whole, outputs())
