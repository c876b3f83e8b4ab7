"""What a setting is when it is not given: the presets, the benchmarks, and each method's λ."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

PRESETS: dict[str, dict[str, Any]] = {
    "demo": {
        "dataset": "mnist_sample",
        "tasks": 5,
        "images_per_class": 160,
        "width": 8,
        "epochs": 6,
        "penalty": "implicit",  # Fisher information on digits is so uneven that a step overshoots
        "proxies_per_task": 32,
        "inversion_steps": 100,
        "attack_batch_size": 32,
        "passes": {"fast": 60, "exact": 300},
        "threads": 1,  # a second thread slows a network this narrow
    },
    "small": {
        "dataset": "cifar100",
        "tasks": 10,
        "images_per_class": 400,
        "width": 16,
        "epochs": 8,
        "proxies_per_task": 40,
        "inversion_steps": 150,
        "attack_batch_size": 64,
        "passes": {"fast": 40, "exact": 500},
    },
    "paper": {
        "dataset": "cifar100",
        "tasks": 10,
        "images_per_class": "all",
        "width": 32,
        "epochs": 20,
        "proxies_per_task": 128,
        "inversion_steps": 300,
        "attack_batch_size": 128,
        "passes": {"fast": 100, "exact": 5000},
    },
}


class Benchmark(NamedTuple):
    title: str
    classes: int
    tasks: int
    folders: tuple[str, ...]  # what its downloads are called
    source: str
    side: int | None = None  # the size that its images are scaled to


BENCHMARKS = {
    "cifar100": Benchmark("CIFAR-100", 100, 10, (), "uoft-cs/cifar100 from Hugging Face"),
    "miniimagenet": Benchmark(
        "miniImageNet",
        100,
        10,
        ("mini-imagenet",),
        "timm/mini-imagenet from Hugging Face, or the BrainWash authors' four .npy files",
        side=84,
    ),
    "tinyimagenet": Benchmark(
        "tinyImageNet",
        200,
        20,
        ("tiny-imagenet-200", "tiny-imagenet-200.zip", "tiny-imagenet"),
        "zh-plus/tiny-imagenet from Hugging Face, or tiny-imagenet-200.zip from Stanford's CS231n",
    ),
}
"""The paper's three, with the number of tasks that it cuts each into."""

Strengths = dict[str, tuple[float, float]]

_IMAGENET: Strengths = {
    "ewc": (1e4, 0),
    "afec": (5e3, 1),
    "ancl": (1e4, 10),
    "mas": (5, 0),
    "rwalk": (5, 0),
}
STRENGTHS: dict[tuple[str, str], Strengths] = {
    ("demo", "mnist_sample"): {
        "ewc": (1e5, 0),
        "afec": (1e5, 100),
        "ancl": (1e3, 10),
        "mas": (100, 0),
        "rwalk": (100, 0),
    },
    ("small", "cifar100"): {
        "ewc": (2e3, 0),
        "afec": (2e3, 1),
        "ancl": (1e3, 10),
        "mas": (10, 0),
        "rwalk": (1, 0),
    },
    ("paper", "cifar100"): {
        "ewc": (5e5, 0),
        "afec": (5e5, 100),
        "ancl": (1e4, 10),
        "mas": (10, 0),
        "rwalk": (1, 0),
    },
    ("paper", "miniimagenet"): _IMAGENET,
    ("paper", "tinyimagenet"): _IMAGENET,
}
"""(λ, λ_aux) by preset, data set and method. docs/lambda.md says where each comes from."""


def benchmark_name(dataset: object) -> str | None:
    """The benchmark that a name or path such as ~/Downloads/tiny-imagenet-200.zip stands for."""
    last = PurePath(str(dataset)).name.lower()
    return next((name for name, each in BENCHMARKS.items() if last in (name, *each.folders)), None)


def defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """The values that go with the given preset, data set, method and solver.

    An unknown name borrows the default's values here, and is refused when it is validated.
    """
    preset = str(given.get("preset"))
    preset = preset if preset in PRESETS else "demo"
    values = dict(PRESETS[preset])
    values["passes"] = values["passes"]["exact" if given.get("solver") == "exact" else "fast"]
    benchmark = benchmark_name(given.get("dataset"))
    if benchmark and preset != "demo":
        values["tasks"] = BENCHMARKS[benchmark].tasks
    strengths = STRENGTHS.get((preset, benchmark or ""), STRENGTHS[preset, values["dataset"]])
    values["lam"], values["lam_aux"] = strengths.get(str(given.get("method", "ewc")), (0, 0))
    return values
