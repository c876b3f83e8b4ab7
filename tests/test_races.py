"""The baselines compute what they stand for, and the report's ratios follow from its rows."""

import pandas as pd
import pytest
import torch

import brainwash_utils as bw
from benchmarks import attack, budget, harness, literal, report
from brainwash_utils.attacks import inversion, poison
from brainwash_utils.attacks.objective import Objective
from brainwash_utils.attacks.solvers import SOLVERS
from brainwash_utils.data.images import Examples
from tests.helpers import TINY


def test_a_literal_pass_moves_the_noise_as_the_exact_solver_does(scene, rng):
    network, proxies, task = scene
    task = Examples(0.4 + task.images[:32] / 5, task.labels[:32])  # so that no pixel is clamped
    objective = Objective(network, proxies, 2, batch_size=32)  # every proxy is drawn
    start, moved = (attack.craft("literal", objective, task, passes, 0) for passes in (0, 1))
    (gradient,) = SOLVERS["exact"].gradients(objective, [(task, start)], 0, rng)
    assert ((moved - start).sign() == gradient.sign()).float().mean() > 0.97
    assert (moved - start).abs().max() == pytest.approx(0.005, rel=1e-3)


def test_literal_inversion_lowers_the_loss_that_ours_does(scene):
    network, shape = scene[0], (1, 28, 28)
    torch.manual_seed(0)
    start, later = ([literal.invert(network, 0, shape, 8, steps)] for steps in (0, 30))
    start, later = (inversion.fit(network, each)["statistics gap"] for each in (start, later))
    assert later < 0.9 * start


def test_a_race_scores_noise_as_an_experiment_does():
    plan, result = bw.plan(**TINY), bw.run(**TINY)
    assert attack.forgetting(plan, plan.poison.tensors["noise"]) == pytest.approx(result.forgetting)


def test_ratios_are_taken_within_a_round_and_an_extrapolation_is_marked():
    rows = pd.DataFrame({"round": [0, 0, 1, 1], "contender": ["slow", "fast"] * 2, "peak_mb": 7})
    rows = rows.assign(seconds=[10, 5, 40, 10], scaled_by=[6, 1] * 2)
    text = report.table(harness.Race("Title", dict.fromkeys(["slow", "fast"])), rows)
    assert "| slow | 25 (extrapolated) | 1.0 | 7 |" in text
    assert "| fast | 7.5 | 3.0 (2.0 to 4.0) | 7 |" in text


def test_contenders_take_turns_and_a_resumed_race_keeps_its_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "isolated", lambda function, *given: function(*given))
    order, path = [], tmp_path / "race.csv"
    contenders = {
        n: lambda seed, n=n: (order.append(f"{n}{seed}"), {"seconds": 1})[1] for n in "ab"
    }
    harness.run(harness.Race("", contenders, rounds=1), path, resume=False)
    rows = harness.run(harness.Race("", contenders, rounds=2), path, resume=True)
    assert order == ["a0", "b0", "a1", "b1"]
    assert len(rows) == len(pd.read_csv(path)) == 4


def test_measuring_the_exact_solver_on_its_way_does_not_change_its_noise(monkeypatch):
    monkeypatch.setattr(budget, "EXACT_PASSES", (1, 3))
    plan = bw.plan(**TINY)
    objective = plan.objective()
    batch = plan.attacked_task.train.take(slice(objective.batch_size)).on("cpu")
    *_, (_, _, early), (_, _, late) = budget.noises(plan, objective, batch)
    assert torch.equal(late, poison.brainwash(objective, batch, 0.3, 3, SOLVERS["exact"]))
    assert not torch.equal(early, late)

    rows = {row["noise"]: row for row in budget.rows(plan)}
    assert rows["clean"]["share_of_epsilon"] == 0
    assert 0 < rows["uniform"]["share_of_epsilon"] < rows["sign"]["share_of_epsilon"] <= 1
