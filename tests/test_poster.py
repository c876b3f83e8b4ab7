"""The cells, tables and figures of notebooks 10 and 11, and the tuning behind them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import brainwash_utils as bw
from brainwash_utils import paper, plots, poster, records, tuning, victims
from brainwash_utils.config import resolve
from brainwash_utils.presets.solver import TUNED, TUNED_SETTINGS
from brainwash_utils.ranges import Range
from tests.helpers import TINY, fake_runs, pairs
from tests.test_plots import points, tiles

PUBLISHED = [paper.poster_table_1(), paper.poster_table_2()]


def splits(**grid):
    return sorted({(cell["split"], cell["tasks"]) for cell in poster.benchmarks(grid)})


def test_a_data_set_brings_the_posters_splits_unless_they_are_given():
    assert splits(dataset="dbpedia") == [("disjoint", 2), ("disjoint", 3), ("disjoint", 5)]
    assert splits(dataset="mnist_sample", split="shuffled") == [("shuffled", 3), ("shuffled", 5)]
    assert splits(dataset="mnist", tasks=4) == [("disjoint", 4), ("shuffled", 4)]
    assert splits(dataset="my/folder") == [("disjoint", 2)]
    longest = poster.longest(poster.benchmarks({"dataset": ["mnist", "dbpedia"], "seed": [0, 1]}))
    assert [(c["dataset"], c["split"], c["tasks"], c["seed"]) for c in longest] == [
        ("mnist", "disjoint", 5, 0),
        ("mnist", "disjoint", 5, 1),
    ]


def test_the_posters_table_keeps_ours_apart_and_marks_samples():
    runs = fake_runs(
        dataset=["mnist", "mnist", "mnist", "dbpedia"],
        sample=[False, False, False, True],
        method=["pgma", "pgma", "imm", "imm"],
        merge=["mode", "mode", "mean", "mode"],
        tasks=2,
        seed=[0, 1, 0, 0],
        mean_accuracy=[90, 90.1, 80, 70],
    )
    layout = poster.table(runs, paper.poster_table_1())
    assert list(layout) == ["disjoint MNIST, 2 tasks", "disjoint DBPedia, 2 tasks"]
    assert layout.loc["PGMA", "ours"].tolist() == ["90.05 ± 0.64", ""]
    assert layout.loc["PGMA", "poster"].tolist() == ["96.53", "94.70"]
    assert layout.loc["IMM", "ours (mean)"].tolist() == ["80.00", ""]
    assert layout.loc["IMM", "ours (mode)"].tolist() == ["", "70.00 (sample)"]
    assert poster.table(runs, paper.poster_table_2()).empty


def test_every_cell_of_both_tables_is_recorded_with_todays_defaults():
    runs, cell = records.recorded("poster"), ["dataset", "split", "tasks", "method"]
    ours = {*runs[runs["status"] == "ok"][cell].itertuples(index=False, name=None)}
    assert ours >= {*pd.concat(PUBLISHED)[cell].itertuples(index=False, name=None)}
    assert (runs["sample"] == (runs["dataset"] != "mnist")).all()
    for run in runs.to_dict("records"):
        usual = resolve({name: run[name] for name in [*cell, "preset", "heads", "merge"]})
        names = [*TUNED_SETTINGS, "width", "epochs", "generator_epochs", "latent_size"]
        assert usual.pick(*names) == {name: run[name] for name in names}


def test_the_defaults_are_the_winners_of_equally_many_trials():
    trials, table = records.recorded("tuning"), pd.read_csv(TUNED)
    victim = [name for name in table if name not in TUNED_SETTINGS]
    assert set(trials["evaluate_on"] + " " + trials["attack"]) == {"validation clean"}
    assert set(trials.groupby([*victim, "seed"]).size()) == {2 * tuning.HALVINGS}
    winners = trials[tuning.is_best(trials, TUNED_SETTINGS)][list(table)].drop_duplicates()
    assert sorted(winners.to_numpy().tolist()) == sorted(table.to_numpy().tolist())
    for row in table.to_dict("records"):
        settings = resolve({name: row[name] for name in victim} | {"network": "mlp"})
        assert settings.pick(*table) == row


def tried(accuracy, lead):
    """The powers of ten that a search from 1 to 1e8 tries, on a made-up learner."""
    search, powers = Range("lam", 1, 1e8, {}), []
    for _ in range(4):
        powers.append(power := round(np.log10(search.middle()["lam"]), 1))
        search = search.after(accuracy(power), lead(power))
    return powers


@given(st.floats(0, 8))
def test_a_search_finds_a_narrow_peak_where_the_tasks_balance(peak):
    powers = tried(lambda power: 50 + 40 * (abs(power - peak) <= 0.5), lambda power: power - peak)
    assert min(abs(power - peak) for power in powers) <= 0.5


def test_a_search_turns_back_if_the_last_task_always_leads():
    assert tried(lambda power: 90 - 5 * abs(power - 3), lambda _: -10) == [4, 6, 2, 3]


def test_tuning_gives_equal_trials_and_marks_each_victims_best(brainwash):
    settings = {k: v for k, v in TINY.items() if k != "batch_size"} | {"tasks": 2, "width": 8}
    table = bw.tune(**settings, method=["imm", "finetune"], heads="shared")
    assert table.groupby("method").size().tolist() == [8, 8]
    assert set(table["evaluate_on"] + " " + table["attack"]) == {"validation clean"}
    for _, trials in table.groupby("method"):
        assert trials.loc[trials["best"], "mean_accuracy"].tolist() == [
            trials["mean_accuracy"].max()
        ]
    best = table[table["best"] & (table["method"] == "imm")].iloc[0]
    printed = brainwash("tune", *pairs(settings), "method=imm")[1]
    assert f"lam={best['lam']:g} newest_weight={best['newest_weight']:g}\n" in printed


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"method": "pgma", "lam": 1}, "chooses lam"),
        ({}, "network=mlp"),
        ({"attack": "uniform"}, "attack=clean"),
    ],
)
def test_tuning_refuses_what_it_cannot_honour(settings, cause):
    with pytest.raises(bw.UserError, match=cause):
        bw.tune(**settings)


def test_compared_victims_learn_the_same_tasks_and_only_one_kind_has_batch_norm():
    cells = victims.cells(TINY | {"method": ["pgma", "ewc", "mas"], "heads": "shared"})
    plans = [bw.plan(**cell) for cell in cells if cell["attack"] == "clean"]
    assert len(cells) == 4 * len(plans)
    assert len({str([task.fingerprints for task in plan.tasks]) for plan in plans}) == 1
    names = victims.named(pd.DataFrame([dict(plan.settings) for plan in plans])).sort_index()
    normalised = [
        any("running_mean" in name for name in p.victim_network().state_dict()) for p in plans
    ]
    assert dict(zip(names["victim"], normalised, strict=True)) == {
        "PGMA (MLP, Adam)": False,
        "PGMA (MLP, Adam), decoder proxies": False,
        "EWC (MLP, Adam)": False,
        "EWC (MLP, SGD)": False,
        "EWC (ResNet, SGD)": True,
    }


def test_the_comparison_has_a_row_for_each_victim():
    runs = fake_runs(
        network=["resnet18", "mlp", "mlp", "mlp"],
        condition=["reckless", "reckless", "reckless", "clean"],
        seed=[0, 0, 1, 0],
        forgetting=[30, 2, 4, 1],
    )
    layout = victims.table(runs)
    assert layout["reckless"].to_dict() == {
        "EWC (MLP, SGD)": "3.0 ± 12.7 (50.0)",
        "EWC (ResNet, SGD)": "30.0 (50.0)",
    }
    axes = plots.under_attack(runs).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == list(layout.index)
    assert axes.collections[-1].get_offsets().tolist() == [[3, 0], [30, 1]]


def test_curves_samples_and_ablations_hold_their_data():
    settings = TINY | {"method": "pgma", "attack": "clean", "width": 8}
    result, plan = bw.run(**settings), bw.plan(**settings)
    curve = points(plots.learning_curves([result]).axes[0])["PGMA"]
    assert curve[0] == [1, result.accuracy_matrix[0][0]]
    assert curve[-1] == [3, pytest.approx(result.mean_accuracy)]

    rows = [tiles(axes) for axes in plots.generated_samples({"PGMA": plan}, across=4).axes]
    np.testing.assert_array_equal(rows, [images[:, 0] for images in plan.generated_samples(4)])
    assert not np.array_equal(rows[0], rows[1])

    runs = fake_runs(
        method="pgma",
        network="mlp",
        lam=[0, 1, 1, 0, 1],
        lam_aux=[0, 1, 0, 1, 1],
        generated_share=[0.25, 0.25, 0.25, 0.25, 0],
        mean_accuracy=[5, 1, 3, 4, 2],
    )
    assert [bar.get_width() for bar in plots.pgma_ablations(runs).axes[0].patches] == [
        1,
        2,
        3,
        4,
        5,
    ]
