"""nbval never looks at images, so these check that the figures hold the data."""

import matplotlib
import numpy as np
import pandas as pd
import pytest

import brainwash_utils as bw
from brainwash_utils import paper, plots
from tests.helpers import TINY


def tiles(axes):
    """The 28×28 images in a strip, without their frames."""
    strip = np.asarray(axes.images[0].get_array())[:, :, 0]
    return np.stack([tile[:, 1:-1] for tile in np.split(strip, strip.shape[1] // 30, axis=1)])


def test_bars_are_means_over_seeds_and_diamonds_are_the_papers():
    config = bw.plan().settings.model_dump()
    cells = [("reckless", 0, 30), ("reckless", 1, 10), ("clean", 0, 1), ("clean", 1, 3)]
    table = pd.DataFrame(
        [
            config | {"condition": c, "seed": s, "forgetting": f, "last_accuracy": 50}
            for c, s, f in cells
        ]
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
