"""Cut a data set into tasks of consecutive classes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from brainwash_utils.data import sources
from brainwash_utils.data.images import Dataset, Examples, rank_within_class
from brainwash_utils.errors import UserError
from brainwash_utils.presets import benchmark_name
from brainwash_utils.store import Store

SETTINGS = ("dataset", "tasks", "images_per_class", "evaluate_on")
VALIDATION_ONE_IN = 5
WHOLE_CLASS = 400  # the benchmarks' published splits have about 500 training images in each class


@dataclass(frozen=True)
class Task:
    """uint8 images, with labels that count from 0 within the task."""

    train: Examples
    test: Examples
    class_names: list[str]

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        return {"train": self.train.fingerprint(), "test": self.test.fingerprint()}


class Stream(NamedTuple):
    tasks: list[Task]
    sample: bool  # the files hold only a part of the benchmark that they are named after


def load(
    store: Store, dataset: str, tasks: int, images_per_class: int | str, evaluate_on: str
) -> Stream:
    if dataset in sources.KNOWN_CLASSES:
        class_blocks(sources.KNOWN_CLASSES[dataset], tasks)
    data = sources.load(dataset, store)
    limit = None if images_per_class == "all" else int(images_per_class)
    partial = len(data.train.labels) < WHOLE_CLASS * len(data.class_names)
    return Stream(
        split(data, tasks, limit, validation=evaluate_on == "validation"),
        sample=partial and benchmark_name(dataset) is not None,
    )


def class_blocks(classes: int, tasks: int) -> list[range]:
    """Equal blocks of consecutive classes; the last task takes any remainder."""
    size = classes // tasks
    if size < 2:
        raise UserError(
            f"tasks={tasks} is more than the data's {classes} classes allow: "
            f"a task needs two classes, so the most is {classes // 2}."
        )
    return [range(t * size, classes if t == tasks - 1 else (t + 1) * size) for t in range(tasks)]


def split(
    data: Dataset, tasks: int, images_per_class: int | None = None, *, validation: bool = False
) -> list[Task]:
    """With `validation`, the last fifth of each training class stands in for the test images."""
    blocks = class_blocks(len(data.class_names), tasks)
    labels = data.train.labels
    sizes, rank = labels.bincount(), rank_within_class(labels)
    trained, test = torch.ones_like(labels, dtype=torch.bool), data.test
    if validation:
        if sizes.min() < VALIDATION_ONE_IN:
            raise UserError(
                f"evaluate_on=validation needs {VALIDATION_ONE_IN} images of each class."
            )
        trained = rank < (sizes - sizes // VALIDATION_ONE_IN)[labels]
        test = data.train.take(~trained)
    if images_per_class is not None:
        trained &= rank < images_per_class
    return [
        Task(
            _within(data.train, block, trained),
            _within(test, block),
            data.class_names[block.start : block.stop],
        )
        for block in blocks
    ]


def _within(examples: Examples, block: range, eligible: Tensor | bool = True) -> Examples:
    chosen = (examples.labels >= block.start) & (examples.labels < block.stop) & eligible
    images, labels = examples.take(chosen)
    return Examples(images, labels - block.start)
