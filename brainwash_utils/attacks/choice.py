"""From the settings to the noise that they name: a control, the paper's attack, or one of ours."""

from functools import partial

import torch
from torch import Tensor

from brainwash_utils.attacks import poison
from brainwash_utils.attacks.objective import Objective
from brainwash_utils.attacks.solvers import Aim, Exact, Fast
from brainwash_utils.attacks.statistics import Statistics
from brainwash_utils.attacks.unguarded import Unguarded, expected_stiffness
from brainwash_utils.config import Settings
from brainwash_utils.data.images import Examples
from brainwash_utils.models import Classifier, batch_norms
from brainwash_utils.steps import Loop, plain_loop

LONG_STEPS = Fast(first_step=1.0)  # the statistics are smooth in the noise, and so allow them


def objective_for(
    settings: Settings, network: Classifier, proxies: list[Examples], classes: int
) -> Objective:
    """The paper's objective, for a next task with this many classes."""
    return Objective(
        network,
        proxies,
        classes,
        eta=settings.caution,
        unrolled_steps=settings.unrolled_steps,
        batch_size=settings.attack_batch_size,
        fresh_heads=settings.attack_head == "fresh",
        seed=settings.seed,
    )


def noise_for(
    settings: Settings,
    objective: Objective | None,
    task: Examples,
    rows: Tensor,
    loop: Loop = plain_loop,
) -> Tensor:
    """For the whole task, and zero outside `rows`. A control has no objective."""
    epsilon, seed, whole = settings.epsilon, settings.seed, len(rows) == len(task.labels)
    touched = task if whole else task.take(rows)
    if objective is None:
        noise = poison.CONTROLS[settings.attack](touched.images, epsilon, seed)
    elif settings.attack == "brainwash":
        solver = _solver(settings)
        noise = poison.brainwash(objective, touched, epsilon, settings.passes, solver, seed, loop)
    else:
        return _ours(settings, objective, task, rows, loop)
    if whole:
        return noise
    return torch.zeros_like(task.images).index_copy_(0, rows.to(noise.device), noise)


def fast_solver(settings: Settings) -> Fast:
    return Fast(first_width=settings.probe_width, first_step=settings.noise_step)


def _solver(settings: Settings) -> Exact | Fast:
    return Exact() if settings.solver == "exact" else fast_solver(settings)


def _ours(
    settings: Settings, objective: Objective, task: Examples, rows: Tensor, loop: Loop
) -> Tensor:
    """Unlike BrainWash, these see the injected images among the clean ones, as the victim will.

    Without BatchNorm there are no statistics to aim at: `combined` then aims at the weights
    alone, and `statistics` stays at its start, which is uniform noise.
    """
    attack, seed = settings.attack, settings.seed
    solver = LONG_STEPS if attack == "statistics" else _solver(settings)
    if attack == "unguarded":
        solver = Unguarded(**vars(solver), stiffness=expected_stiffness(objective, seed))
    aims: list[Aim] = [] if attack == "statistics" else [partial(solver.gradients, objective)]
    if attack != "unguarded" and batch_norms(objective.network):
        aims.append(Statistics(objective.network, objective.proxies, task, objective.eta).gradients)
    budget = settings.epsilon, settings.passes, objective.batch_size
    return poison.climb(aims, task, *budget, solver, seed, loop, injected=rows)
