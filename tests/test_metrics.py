from hypothesis import given
from hypothesis import strategies as st

from brainwash_utils import metrics, paper


def test_bwt_by_hand():
    assert metrics.backward_transfer([[90], [80, 70], [60, 66, 10]]) == (-30 - 4) / 2


@given(st.floats(0, 100))
def test_bwt_ignores_the_last_task(last):
    assert metrics.backward_transfer([[90], [85, last]]) == -5


def test_unseen_tasks_are_none():
    assert metrics.accuracy_matrix([[1], [2, 3]]) == [[1, None], [2, 3]]


def test_published_cells_line_up_with_their_columns():
    assert len(paper.table_1()) == 105
    row = paper.conditions("cifar100", "ewc", 0.3)
    assert row["condition"].tolist() == ["clean", "uniform", "cautious", "reckless"]
    assert row["bwt"].tolist() == [-5.2, -12.2, -24.7, -29.1]
    assert row["last_accuracy"].tolist() == [68.3, 57.5, 42.2, 25.5]
