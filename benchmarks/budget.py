"""How large the noise grows, and what that costs the victim: python -m benchmarks.budget CSV ...

Settings follow as name=value. The authors' 5,000 passes are too dear for a whole task, so every
noise is made for one batch. docs/results.md has the run.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import pandas as pd
import torch
from torch import Tensor

from brainwash_utils import records, studies
from brainwash_utils.attacks import poison
from brainwash_utils.attacks.choice import fast_solver
from brainwash_utils.attacks.objective import Objective, poisoned
from brainwash_utils.attacks.solvers import Exact
from brainwash_utils.data.images import Examples
from brainwash_utils.defences.statistics import estimated_statistics, with_state
from brainwash_utils.learners.base import accuracy
from brainwash_utils.machine import hardware
from brainwash_utils.stages.plan import Plan
from brainwash_utils.steps import Tensors

EXACT_PASSES = (100, 300, 1000, 2500, 5000)


def noises(plan: Plan, objective: Objective, batch: Examples) -> Iterator[tuple[str, int, Tensor]]:
    """Each with its name and its passes."""
    epsilon, seed, passes = plan.settings.pick("epsilon", "seed", "passes").values()
    yield "clean", 0, torch.zeros_like(batch.images)
    for name, control in poison.CONTROLS.items():
        yield name, 0, control(batch.images, epsilon, seed)
    fast = fast_solver(plan.settings)
    yield "fast", passes, poison.brainwash(objective, batch, epsilon, passes, fast, seed)
    done, noise = 0, poison.uniform_noise(batch.images, epsilon, seed)

    def resumed(count: int, state: Tensors) -> Iterator[int]:
        state["noise"].copy_(noise)
        return iter(range(done, count))

    for count in EXACT_PASSES:
        noise = poison.brainwash(objective, batch, epsilon, count, Exact(), seed, resumed)
        done = count
        yield "exact", count, noise


def rows(plan: Plan) -> Iterator[dict[str, object]]:
    """`points_lost` is by the earlier tasks, if the victim takes on only the batch's statistics."""
    network, objective, settings = plan.victim_network(), plan.objective(), plan.settings
    batch = plan.attacked_task.train.take(slice(objective.batch_size)).on(network.device)
    before = fmean(plan.victim.info["accuracies"])
    for name, passes, noise in noises(plan, objective, batch):
        moved = with_state(network, estimated_statistics(network, poisoned(batch, noise).images))
        after = fmean(accuracy(moved, test, task) for task, test in enumerate(plan.victim.tests()))
        yield {
            "noise": name,
            "passes": passes,
            "share_of_epsilon": noise.abs().mean().item() / settings.epsilon,
            "gain": poison.gain(objective, batch, noise),
            "points_lost": before - after,
            **settings.pick("preset", "dataset", "attacked_task", "evaluate_on", "seed", "epsilon"),
            "hardware": hardware(network.device),
            "commit": records.commit(),
        }


if __name__ == "__main__":
    path, *pairs = sys.argv[1:]
    found = []
    for row in rows(studies.plan(**dict(pair.split("=", 1) for pair in pairs))):
        found.append(row)
        pd.DataFrame(found).round(3).to_csv(Path(path), index=False)
