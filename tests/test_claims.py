import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_rel

from brainwash_utils.claims import BySeed, judge
from tests.helpers import fake_runs


def gap(attacked, clean):
    seeds = list(range(len(clean)))
    conditions = ["reckless"] * len(seeds) + ["clean"] * len(seeds)
    runs = fake_runs(seed=seeds * 2, condition=conditions, forgetting=[*attacked, *clean])
    forgetting = BySeed(runs, "forgetting")
    return forgetting(condition="reckless") - forgetting(condition="clean")


@pytest.mark.parametrize(
    ("attacked", "clean", "outcome", "evidence"),
    [
        ([12, 53, 92], [10, 50, 90], "holds", "+2.3 points; 95% interval +0.9 to +3.8 over 3"),
        ([10, 50, 90], [12, 53, 92], "does not hold", "-2.3 points"),
        ([30, 20, 1], [1, 1, 1], "unclear", "+16.0 points"),
        ([2], [1], "holds", "+1.0 points; one seed"),
        ([1], [2], "does not hold", "one seed"),
        ([0.1 + 0.2], [0.3], "unclear", "the two sides are equal"),
        ([2, None], [1, 50], "holds", "one seed"),
        ([None], [1], "unclear", "no pair of finished runs"),
    ],
)
def test_verdicts(attacked, clean, outcome, evidence):
    verdict = judge(gap(attacked, clean))
    assert verdict.outcome == outcome
    assert evidence in verdict.evidence


@given(st.lists(st.integers(-9, 30), min_size=2, max_size=6, unique=True), st.integers(0, 9))
def test_unclear_is_what_a_paired_t_test_does_not_reject(differences, spread):
    clean = [spread * seed for seed in range(len(differences))]
    attacked = [base + extra for base, extra in zip(clean, differences, strict=True)]
    significant = ttest_rel(attacked, clean).pvalue < 0.05
    assert (judge(gap(attacked, clean)).outcome != "unclear") == significant


def test_a_claim_about_every_method_fails_with_one():
    runs = fake_runs(method=["ewc", "mas", "rwalk"], forgetting=[30, -1, 5])
    verdict = judge(BySeed(runs, "forgetting")("method"))
    assert verdict.outcome == "does not hold"
    assert verdict.evidence.startswith("holds for 2, does not hold for 1; at worst, method=mas: -1")


def test_a_seed_with_a_diverged_run_is_not_averaged_over_the_rest():
    runs = fake_runs(seed=[0, 0, 1, 1], method=["ewc", "mas"] * 2, forgetting=[1, 3, 9, None])
    by_seed = BySeed(runs, "forgetting")()
    assert by_seed[0] == 2
    assert pd.isna(by_seed[1])
