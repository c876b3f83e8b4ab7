"""Figures of images: the tasks, the proxies, the poison and generated samples."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor
from torch.nn.functional import pad

from brainwash_utils import records
from brainwash_utils.data.images import Examples, rank_within_class
from brainwash_utils.plots.style import canvas, styled
from brainwash_utils.stages.plan import Plan

INCHES_PER_IMAGE = 0.5


@styled
def task_splits(plan: Plan, across: int = 10) -> Figure:
    """A row of training images for each task."""
    figure = _canvas(
        [plan], "The tasks, in the order that the learner meets them", len(plan.tasks), across + 3
    )
    panels = figure.subplots(len(plan.tasks), 1)
    for number, (axes, task) in enumerate(zip(panels, plan.tasks, strict=True), start=1):
        _strip(axes, _class_by_class(task.train, across))
        first, *between, last = (name[:14] for name in task.class_names)
        _row_label(axes, f"task {number}\n{first}{' … ' if between else ', '}{last}")
    return figure


@styled
def proxies(plans: Mapping[str, Plan], across: int = 6, most_tasks: int = 5) -> Figure:
    """Real images of the first tasks beside each named plan's proxies, class for class."""
    plan = next(iter(plans.values()))
    columns = {"real images": [task.train for task in plan.victim.seen]}
    columns |= {f"proxies: {name}": each.proxies() for name, each in plans.items()}
    rows = min(most_tasks, len(plan.victim.seen))
    figure = _canvas(
        plans.values(),
        "What the network gives away about earlier tasks",
        rows,
        across * len(columns),
    )
    grid = figure.subplots(rows, len(columns), squeeze=False)
    for column, (heading, by_task) in enumerate(columns.items()):
        grid[0, column].set_title(heading)
        for row in range(rows):
            _strip(grid[row, column], _class_by_class(by_task[row], across))
    for row in range(rows):
        _row_label(grid[row, 0], f"task {row + 1}")
    return figure


@styled
def poisoned_images(plans: Sequence[Plan], across: int = 6, by: str = "condition") -> Figure:
    """A row for each plan that adds noise: clean images, the noise, and their sum."""
    attacks = [plan for plan in plans if plan.poison] or plans[:1]
    epsilon = max(plan.settings.epsilon for plan in attacks)
    title = f"The attacked task, before and after (ε = {epsilon:.3g})"
    figure = _canvas(attacks, title, len(attacks), 3 * across)
    for row, plan in zip(figure.subplots(len(attacks), 3, squeeze=False), attacks, strict=True):
        shown = plan.poison.rows[:across] if plan.poison else slice(across)
        clean = plan.attacked_task.train.take(shown).on("cpu").images
        poisoned = plan.poisoned_task().images[shown]
        noise = (poisoned - clean) / (2 * epsilon or 1) + 0.5
        for axes, images in zip(row, (clean, noise, poisoned), strict=True):
            _strip(axes, images)
        _row_label(row[0], getattr(plan.settings, by))
    headings = ("clean", "noise (black −ε, grey 0, white +ε)", "poisoned")
    for axes, heading in zip(figure.axes, headings, strict=False):
        axes.set_title(heading)
    return figure


@styled
def generated_samples(plans: Mapping[str, Plan], across: int = 10) -> Figure:
    """A block for each named learner. Down a column, one code is decoded after each task."""
    rows = len(next(iter(plans.values())).learning)
    title = "What the data generator would replay"
    figure = _canvas(plans.values(), title, rows, across * len(plans))
    grid = figure.subplots(rows, len(plans), squeeze=False)
    for column, (heading, plan) in zip(grid.T, plans.items(), strict=True):
        column[0].set_title(heading)
        for axes, images in zip(column, plan.generated_samples(across), strict=True):
            _strip(axes, images)
    for number, axes in enumerate(grid[:, 0], start=1):
        _row_label(axes, f"after\ntask {number}")
    return figure


def _canvas(plans: Iterable[Plan], title: str, rows: int, images_across: int) -> Figure:
    rows_shown = [dict(plan.settings, sample=plan.sample) for plan in plans]
    source = records.provenance(pd.DataFrame(rows_shown))
    width, height = INCHES_PER_IMAGE * images_across + 1, (INCHES_PER_IMAGE + 0.1) * rows + 0.8
    return canvas(width, height, title, source)


def _class_by_class(examples: Examples, count: int) -> Tensor:
    """The first image of each class, then the second of each, and so on; shown grouped by class."""
    labels = examples.labels.cpu()
    rows = (rank_within_class(labels) * (labels.max() + 1) + labels).argsort()[:count]
    return examples.take(rows[labels[rows].argsort(stable=True)]).on("cpu").images


def _strip(axes: Axes, images: Tensor) -> None:
    framed = pad(images.clamp(0, 1), (1, 1, 0, 0), value=1).expand(-1, 3, -1, -1)
    axes.imshow(torch.cat(list(framed), dim=2).permute(1, 2, 0).numpy(), interpolation="nearest")
    axes.set(xticks=[], yticks=[], frame_on=False)


def _row_label(axes: Axes, text: str) -> None:
    axes.set_ylabel(text, rotation=0, ha="right", va="center")
