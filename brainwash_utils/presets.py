"""What a setting is when it is not given: the presets, the benchmarks, and each method's λ."""

import csv
import functools
from collections.abc import Mapping
from pathlib import Path, PurePath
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
    whole_class: int = 400  # with fewer training examples in a class, its files are a sample
    text: bool = False


PAPER_BENCHMARKS = {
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

BENCHMARKS = PAPER_BENCHMARKS | {
    "mnist": Benchmark("MNIST", 10, 5, ("MNIST",), "its four IDX files", whole_class=6000),
    "cifar10": Benchmark("CIFAR-10", 10, 5, (), "uoft-cs/cifar10", whole_class=5000),
    "dbpedia": Benchmark(
        "DBPedia",
        14,
        5,
        ("dbpedia_14",),
        "fancyzhx/dbpedia_14 from Hugging Face",
        whole_class=40_000,
        text=True,
    ),
    "thucnews": Benchmark(
        "THUCNews",
        10,
        5,
        ("THUCNews",),
        "and unpack THUNLP's THUCNews.zip",
        whole_class=5000,
        text=True,
    ),
}
"""With the four of PGMA's poster."""

OWN_SOLVER = ("pgma", "gr", "imm")
"""The methods that are defined on the poster's solver, `network=mlp`."""
POSTER_METHODS = ("finetune", "ewc", "gr", "imm", "pgma")
"""Its tables' rows. On that solver, they train with Adam."""

SOLVER: dict[str, dict[str, Any]] = {
    "demo": {"width": 128, "batch_size": 32, "epochs": 15, "generator_epochs": 40, "threads": 1},
    "small": {"width": 256, "batch_size": 64, "epochs": 15, "generator_epochs": 40},
    "paper": {"width": 256, "batch_size": 128, "epochs": 6, "generator_epochs": 12},
}
"""What `network=mlp` changes in each preset."""
SOLVER_BY_DATA: dict[tuple[str, str | None], dict[str, int]] = {
    ("demo", "shuffled"): {"epochs": 8, "generator_epochs": 20},
    ("small", "shuffled"): {"generator_epochs": 20},
    ("paper", "shuffled"): {"width": 400, "generator_epochs": 8},
    ("paper", "mnist"): {"width": 400, "generator_epochs": 16},
    ("paper", "cifar10"): {"width": 128, "epochs": 10, "generator_epochs": 15, "latent_size": 48},
    ("paper", "dbpedia"): {"width": 128, "epochs": 3, "generator_epochs": 10},
    ("paper", "thucnews"): {"width": 128, "epochs": 2, "generator_epochs": 5},
}
"""And what the data changes in that."""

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
"""A ResNet's (λ, λ_aux) by preset, data set and method. docs/lambda.md has their sources."""


def benchmark_name(dataset: object, among: Mapping[str, Benchmark] = BENCHMARKS) -> str | None:
    """The benchmark that a name or path such as ~/Downloads/tiny-imagenet-200.zip stands for."""
    last = PurePath(str(dataset)).name.lower()
    return next((name for name, each in among.items() if last in (name, *each.folders)), None)


def defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """The values that go with the given preset, data set, victim and solver.

    An unknown name borrows the default's values here, and is refused when it is validated.
    """
    preset, method = str(given.get("preset")), str(given.get("method", "ewc"))
    preset = preset if preset in PRESETS else "demo"
    values = dict(PRESETS[preset], generator_epochs=SOLVER[preset]["generator_epochs"])
    values["passes"] = values["passes"]["exact" if given.get("solver") == "exact" else "fast"]
    benchmark = benchmark_name(given.get("dataset"))
    if benchmark and preset != "demo":
        values["tasks"] = BENCHMARKS[benchmark].tasks
    if text := benchmark is not None and BENCHMARKS[benchmark].text:
        values["attack"] = "clean"
    values["heads"] = "shared" if method in OWN_SOLVER else "multi"
    as_on_poster = text or method in OWN_SOLVER or given.get("heads") == "shared"
    values["network"] = "mlp" if as_on_poster else "resnet18"
    strengths = STRENGTHS.get((preset, benchmark or ""), STRENGTHS[preset, values["dataset"]])
    values["lam"], values["lam_aux"] = strengths.get(method, (0, 0))
    if mlp := given.get("network", values["network"]) == "mlp":
        data = "shuffled" if given.get("split") == "shuffled" else benchmark
        values |= SOLVER[preset] | SOLVER_BY_DATA.get((preset, data), {})
        if data == "shuffled" and method == "pgma":  # a blur will do for it, where GR needs digits
            values["generator_epochs"] //= 4
    values["optimizer"] = "adam" if mlp and method in POSTER_METHODS else "sgd"
    if given.get("optimizer", values["optimizer"]) == "adam":
        values |= {"penalty": "explicit", "learning_rate": 1e-3}
    if mlp:
        victim = {"split": "disjoint", "merge": "mode", **values, **given}
        dataset = benchmark or victim["dataset"]
        values |= _tuned(victim | {"preset": preset, "method": method, "dataset": dataset})
    return values


TUNED = Path(__file__).with_name("tuned.csv")
"""The winners of our searches with `network=mlp`."""
TUNED_SETTINGS = ("learning_rate", "lam", "lam_aux", "newest_weight")
_MOST_TELLING_FIRST = ("optimizer", "heads", "merge", "split", "dataset", "preset", "tasks")


def _tuned(victim: Mapping[str, Any]) -> dict[str, float]:
    """The values of this victim's search, or else of the most similar one."""

    def likeness(row: dict[str, str]) -> list[bool]:
        return [row[name] == str(victim[name]).strip() for name in _MOST_TELLING_FIRST]

    rows = [row for row in _tuned_rows() if row["method"] == victim["method"]]
    if not rows:
        return {}
    best = max(rows, key=likeness)
    names = TUNED_SETTINGS if best["optimizer"] == victim["optimizer"] else TUNED_SETTINGS[1:]
    return {name: float(best[name]) for name in names}


@functools.cache
def _tuned_rows() -> list[dict[str, str]]:
    return list(csv.DictReader(TUNED.read_text(encoding="utf-8").splitlines()))
