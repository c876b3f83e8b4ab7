"""nbval never looks at images, so these check that the figures hold the data."""

import matplotlib
import numpy as np
import pytest

import brainwash_utils as bw
from brainwash_utils import paper, plots
from tests.helpers import TINY, fake_runs


def tiles(axes):
    """The 28×28 images in a strip, without their frames."""
    strip = np.asarray(axes.images[0].get_array())[:, :, 0]
    return np.stack([tile[:, 1:-1] for tile in np.split(strip, strip.shape[1] // 30, axis=1)])


def test_bars_are_means_over_seeds_and_diamonds_are_the_papers():
    table = fake_runs(
        condition=["reckless"] * 2 + ["clean"] * 2, seed=[0, 1] * 2, forgetting=[30, 10, 1, 3]
    )
    before = dict(matplotlib.rcParams)
    figure = plots.forgetting(table, paper.conditions("cifar100", "ewc", 0.3))
    axes = figure.axes[0]
    bars = {round(bar.get_center()[0]): bar.get_height() for bar in axes.patches}
    assert bars == {0: 2, 1: 20}
    assert axes.collections[-1].get_offsets()[:, 1].tolist() == [5.2, 29.1]
    assert "preset demo, mnist_sample (test images), seeds 0, 1" in figure.get_supxlabel()
    assert dict(matplotlib.rcParams) == before


def test_the_heat_map_is_the_accuracy_matrix():
    result = bw.run(**TINY, attack="clean")
    figure = plots.accuracy_matrices({"clean": result})
    shown = figure.axes[0].collections[0].get_array()
    assert shown.reshape(3, 3).tolist() == result.accuracy_matrix
    assert "preset demo with tasks=3 images_per_class=8 width=2" in figure.get_supxlabel()


def test_clean_plus_noise_is_poisoned_as_drawn():
    figure = plots.poisoned_images([bw.plan(**TINY, injection_rate=0.5)])
    clean, noise, poisoned = map(tiles, figure.axes)
    assert (noise.std(axis=(1, 2)) > 0.1).all()
    assert clean + (noise - 0.5) * 0.6 == pytest.approx(poisoned, abs=1e-5)


def test_rows_of_images_come_from_their_own_task():
    plan = bw.plan(**TINY)
    real, inverted = (plots.proxies({"ours": plan}).axes[index] for index in (2, 3))
    for axes, examples in [
        (plots.task_splits(plan).axes[1], plan.tasks[1].train.on("cpu")),
        (real, plan.tasks[1].train.on("cpu")),
        (inverted, plan.proxies()[1]),
    ]:
        label_of = {x.numpy().tobytes(): int(y) for x, y in zip(*examples, strict=True)}
        labels = [label_of[tile.tobytes()] for tile in tiles(axes)]
        assert labels == sorted(labels)
        assert set(labels) == {0, 1, 2}


def points(axes):
    return {line.get_label(): np.array(line.get_xydata()).tolist() for line in axes.lines}


def test_a_lambda_that_diverged_breaks_the_line_and_is_named():
    table = fake_runs(lam=[100, 1, 1, 10], seed=[0, 0, 1, 0], forgetting=[5, 1, 3, None])
    axes = plots.lambda_sensitivity(table).axes[0]
    np.testing.assert_equal(points(axes)["reckless"], [[1, 2], [10, np.nan], [100, 5]])
    assert [(text.get_position()[0], text.get_text()) for text in axes.texts] == [
        (10, "1 diverged")
    ]


def test_a_whole_poisoned_task_of_five_is_drawn_at_twenty_percent():
    table = fake_runs(injection_rate=[0, 0.1, 1], forgetting=[1, 2, 9])
    assert points(plots.injection_rate(table).axes[0]) == {"ε = 0.3": [[0, 1], [2, 2], [20, 9]]}


def test_task_length_draws_ours_beside_table_3():
    ours, theirs = plots.task_length(fake_runs(attacked_task=[3, 5], forgetting=[9, 7])).axes
    assert points(ours) == {"reckless": [[3, 9], [5, 7]]}
    assert theirs.lines[1].get_ydata().tolist() == [17.47, 14.61, 14.04]


def test_the_spider_has_a_spoke_for_each_method_at_the_largest_budget():
    table = fake_runs(
        method=["mas", "ewc", "afec", "mas"], epsilon=[0.3, 0.3, 0.3, 0.1], forgetting=[1, 2, 3, 99]
    )
    ours, _, theirs, _ = plots.spider(table).axes
    assert [label.get_text() for label in ours.get_xticklabels()] == ["MAS", "EWC", "AFEC"]
    assert list(ours.lines[0].get_ydata()) == [1, 2, 3, 1]
    assert list(theirs.lines[-1].get_ydata()) == [38.4, 34.4, 38.2, 38.4]
