"""Experiments: settings in, a result or a tidy table out."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any

from brainwash_utils import metrics
from brainwash_utils.config import CONDITIONS, resolve
from brainwash_utils.errors import UserError
from brainwash_utils.stages.plan import Plan, Streams, execute

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Result:
    """Accuracies are in percent, and are taken after the attacked task on clean images."""

    config: dict[str, Any]
    condition: str  # clean, uniform, cautious or reckless
    bwt: float
    forgetting: float
    last_accuracy: float
    mean_accuracy: float
    accuracy_matrix: metrics.Matrix
    seconds: dict[str, float]  # what each stage cost when it was computed, now or earlier
    hardware: str

    def row(self) -> dict[str, Any]:
        """One line of a table."""
        scores = ("condition", "bwt", "forgetting", "last_accuracy", "mean_accuracy")
        return {
            **self.config,
            **{name: getattr(self, name) for name in scores},
            **{f"seconds_{stage}": seconds for stage, seconds in self.seconds.items()},
            "hardware": self.hardware,
        }


def plan(**settings: Any) -> Plan:
    """An experiment's parts: its tasks, the victim's network, the proxies, the poisoned task."""
    return Plan(resolve(settings))


def run(**settings: Any) -> Result:
    """One experiment. Stages that the store holds are not run again."""
    return _results([settings])[0]


def sweep(**grid: Any) -> "pd.DataFrame":
    """One row for each combination of the settings given as lists. Shared stages run once."""
    return _table(_results(_combinations(grid)))


def compare(**grid: Any) -> "pd.DataFrame":
    """A sweep over the paper's four conditions: clean, uniform, cautious and reckless."""
    if fixed := {"attack", "mode"} & set(grid):
        raise UserError(f"A comparison covers every attack and mode, so leave out {min(fixed)}.")
    cells = [cell | condition for cell in _combinations(grid) for condition in CONDITIONS.values()]
    return _table(_results(cells))


def _combinations(grid: Mapping[str, Any]) -> list[dict[str, Any]]:
    axes = {}
    for name, value in grid.items():
        several = isinstance(value, Iterable) and not isinstance(value, str)
        axes[name] = list(value) if several else [value]
        if not axes[name]:
            raise UserError(f"The sweep's list for {name} is empty.")
    return [dict(zip(axes, cell, strict=True)) for cell in itertools.product(*axes.values())]


def _results(cells: list[dict[str, Any]]) -> list[Result]:
    # Every cell is checked before any is run, so that a mistake in the last one costs no time.
    streams: Streams = {}
    plans = [Plan(settings, streams) for settings in [resolve(cell) for cell in cells]]
    execute(stage for plan in plans for stage in plan.stages)
    return [_result(plan) for plan in plans]


def _result(plan: Plan) -> Result:
    settings, rows = plan.settings, [stage.info["accuracies"] for stage in plan.learning]
    seconds = dict.fromkeys(("learn", "invert", "poison"), 0.0)
    for stage in plan.stages:
        seconds[stage.kind] += stage.info["seconds"]
    bwt = metrics.backward_transfer(rows)
    return Result(
        config=settings.model_dump(),
        condition=settings.condition,
        bwt=bwt,
        forgetting=0.0 - bwt,  # never −0.0
        last_accuracy=rows[-1][-1],
        mean_accuracy=fmean(rows[-1]),
        accuracy_matrix=metrics.accuracy_matrix(rows),
        seconds=seconds,
        hardware="; ".join(sorted({stage.info["hardware"] for stage in plan.stages})),
    )


def _table(results: list[Result]) -> "pd.DataFrame":
    import pandas as pd  # a single run does without it

    return pd.DataFrame([result.row() for result in results])
