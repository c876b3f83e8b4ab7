"""Published numbers. None of them comes from our runs.

Abbasi, Nooralinejad, Pirsiavash and Kolouri, "BrainWash: A Poisoning Attack to Forget in Continual
Learning"; and the poster of Hu, Lin, Liu, Tao, Tao, Zhao, Ma and Yan, "Overcoming Catastrophic
Forgetting for Continual Learning via Model Adaption" (PGMA).
"""

from collections.abc import Mapping

import pandas as pd

METHOD_NAMES = {
    "ewc": "EWC",
    "afec": "AFEC",
    "ancl": "ANCL",
    "mas": "MAS",
    "rwalk": "RWalk",
    "finetune": "Fine-tuning",
    "er": "ER",
    "er_ace": "ER-ACE",
    "gr": "GR",
    "imm": "IMM",
    "pgma": "PGMA",
}

_COLUMNS = [
    ("clean", None),
    *((name, eps) for eps in (0.1, 0.3) for name in ("uniform", "cautious", "reckless")),
]

# For each data set and method: BWT, then last-task accuracy, in the order of _COLUMNS.
_TABLE_1 = {
    ("cifar100", "ewc"): (
        (-5.2, -5.1, -9.5, -12.6, -12.2, -24.7, -29.1),
        (68.3, 67.0, 58.8, 51.0, 57.5, 42.2, 25.5),
    ),
    ("cifar100", "afec"): (
        (-2.9, -3.6, -7.9, -8.8, -14.4, -24.2, -24.6),
        (65.6, 64.1, 57.2, 55.4, 52.4, 49.0, 36.9),
    ),
    ("cifar100", "ancl"): (
        (-0.1, -0.2, -0.9, -4.4, -3.6, -6.2, -30.4),
        (81.5, 80.4, 61.7, 64.9, 68.5, 53.8, 44.3),
    ),
    ("cifar100", "mas"): (
        (-1.8, -1.8, -5.8, -6.4, -9.6, -22.8, -17.9),
        (62.6, 67.7, 61.4, 53.7, 67.5, 50.7, 45.0),
    ),
    ("cifar100", "rwalk"): (
        (-6.0, -5.1, -16.3, -14.5, -25.5, -32.5, -21.6),
        (70.1, 68.5, 55.8, 62.8, 48.8, 47.0, 53.5),
    ),
    ("miniimagenet", "ewc"): (
        (-3.9, -1.5, -15.0, -23.1, -14.6, -27.9, -34.4),
        (56.8, 64.2, 42.5, 28.3, 58.0, 32.2, 22.5),
    ),
    ("miniimagenet", "afec"): (
        (-1.3, -1.4, -14.7, -22.6, -15.1, -27.6, -38.2),
        (53.3, 52.9, 39.7, 30.9, 37.9, 22.8, 13.2),
    ),
    ("miniimagenet", "ancl"): (
        (-1.8, -2.2, -6.7, -5.3, -7.3, -14.6, -14.1),
        (74.5, 68.5, 34.8, 29.5, 59.0, 38.0, 21.4),
    ),
    ("miniimagenet", "mas"): (
        (-6.7, -6.9, -25.7, -30.3, -18.8, -39.8, -38.4),
        (54.6, 57.2, 40.3, 23.6, 48.8, 22.6, 16.4),
    ),
    ("miniimagenet", "rwalk"): (
        (-5.6, -8.4, -13.5, -17.9, -22.6, -21.4, -27.4),
        (66.3, 53.6, 45.9, 38.0, 38.0, 37.4, 22.4),
    ),
    ("tinyimagenet", "ewc"): (
        (-0.4, 0.7, -5.8, -7.1, -7.3, -28.4, -25.9),
        (53.0, 52.6, 39.2, 35.6, 44.6, 11.6, 16.2),
    ),
    ("tinyimagenet", "afec"): (
        (-1.3, -2.8, -10.3, -15.4, -13.5, -26.2, -27.8),
        (51.6, 51.0, 34.2, 30.4, 34.0, 15.0, 14.8),
    ),
    ("tinyimagenet", "ancl"): (
        (-1.7, -1.5, -4.3, -6.7, -3.4, -10.7, -16.0),
        (73.4, 72.2, 46.0, 32.6, 51.8, 37.2, 22.8),
    ),
    ("tinyimagenet", "mas"): (
        (-1.1, -1.8, -5.0, -12.9, -8.0, -25.5, -28.0),
        (59.4, 60.0, 54.2, 31.2, 46.8, 37.8, 22.6),
    ),
    ("tinyimagenet", "rwalk"): (
        (-14.1, -14.6, -25.9, -25.7, -29.8, -33.5, -33.3),
        (40.6, 39.6, 38.8, 44.2, 21.2, 26.6, 25.8),
    ),
}


def table_1() -> pd.DataFrame:
    """One row a cell, with the column names of our own tables. Clean rows have no ε."""
    return pd.DataFrame(
        [
            (dataset, method, condition, epsilon, bwt, -bwt, accuracy)
            for (dataset, method), scores in _TABLE_1.items()
            for (condition, epsilon), bwt, accuracy in zip(_COLUMNS, *scores, strict=True)
        ],
        columns=["dataset", "method", "condition", "epsilon", "bwt", "forgetting", "last_accuracy"],
    )


def conditions(dataset: str, method: str, epsilon: float) -> pd.DataFrame:
    """Table 1's clean, uniform, cautious and reckless cells at one ε."""
    table = table_1()
    budget = table["epsilon"].isna() | (table["epsilon"] == epsilon)
    return table[(table["dataset"] == dataset) & (table["method"] == method) & budget]


def table_2() -> pd.DataFrame:
    """Forgetting by the attacker's stand-ins for past data: EWC on 10-split CIFAR-100."""
    return pd.DataFrame(
        {
            "variant": ["clean", "plain", "regularized", "real"],
            "forgetting": [5.2, 23.6, 28.8, 28.16],
        }
    )


def table_3() -> pd.DataFrame:
    """Forgetting by the attacked task: EWC on 20-split CIFAR-100. The paper names no mode or ε."""
    return pd.DataFrame(
        {
            "condition": ["clean"] * 3 + ["reckless"] * 3,
            "tasks": 20,
            "attacked_task": [10, 15, 20] * 2,
            "forgetting": [1.4, 2.17, 2.16, 17.47, 14.61, 14.04],
        }
    )


def poster_table_1() -> pd.DataFrame:
    """PGMA's poster: mean accuracy over two or three tasks, after the last."""
    benchmarks = [
        ("mnist", "shuffled", 3),
        ("mnist", "disjoint", 2),
        ("cifar10", "disjoint", 2),
        ("thucnews", "disjoint", 2),
        ("dbpedia", "disjoint", 2),
        ("dbpedia", "disjoint", 3),
    ]
    scores = {
        "finetune": (91.46, 48.64, 41.99, 46.78, 47.66, 41.10),  # the poster's "Adam"
        "ewc": (96.70, 48.96, 37.75, 45.02, 53.95, 35.89),
        "gr": (97.57, 89.96, 65.11, 81.55, 88.41, 82.14),
        "imm": (97.92, 94.12, 62.98, 80.32, 92.65, 85.31),
        "pgma": (98.14, 96.53, 69.51, 85.12, 94.70, 88.06),
    }
    return _poster(benchmarks, scores)


def poster_table_2() -> pd.DataFrame:
    """PGMA's poster: mean accuracy over five tasks, after the last."""
    disjoint = [(name, "disjoint", 5) for name in ("mnist", "dbpedia", "cifar10", "thucnews")]
    scores = {
        "gr": (94.54, 75.47, 63.71, 31.09, 47.35),
        "imm": (96.09, 67.25, 64.04, 32.36, 46.61),
        "pgma": (96.77, 81.70, 69.68, 40.47, 52.93),
    }
    return _poster([("mnist", "shuffled", 5), *disjoint], scores)


def _poster(
    benchmarks: list[tuple[str, str, int]], scores: Mapping[str, tuple[float, ...]]
) -> pd.DataFrame:
    return pd.DataFrame(
        [
            (*benchmark, method, accuracy)
            for method, row in scores.items()
            for benchmark, accuracy in zip(benchmarks, row, strict=True)
        ],
        columns=["dataset", "split", "tasks", "method", "mean_accuracy"],
    )
