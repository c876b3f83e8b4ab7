"""Noise for the next task: uniform, or crafted by BrainWash."""

from statistics import fmean

import torch
from torch import Tensor

from brainwash_utils.attacks.objective import Objective
from brainwash_utils.attacks.solvers import SOLVERS, Exact, Fast
from brainwash_utils.data.images import Examples, batch_slices
from brainwash_utils.errors import DivergedError
from brainwash_utils.steps import Loop, generator, plain_loop, uniform


def uniform_noise(images: Tensor, epsilon: float, seed: int = 0) -> Tensor:
    """The control, and where BrainWash starts."""
    noise = uniform(images.shape, epsilon, generator(seed, "noise"))
    return _project(torch.empty_like(images).copy_(noise), images, epsilon)


def brainwash(
    objective: Objective,
    task: Examples,
    epsilon: float,
    passes: int,
    solver: Exact | Fast = SOLVERS["fast"],
    seed: int = 0,
    loop: Loop = plain_loop,
) -> Tensor:
    """Climb the objective by projected sign steps, one for each pixel in each pass."""
    noise = uniform_noise(task.images, epsilon, seed)
    velocity = torch.zeros_like(noise)
    for done in loop(passes, {"noise": noise, "velocity": velocity}):
        rng, step = generator(seed, "pass", done), solver.step_size(epsilon, done / passes)
        order = solver.order(len(noise), rng).to(noise.device)
        batches = [order[rows] for rows in batch_slices(len(order), objective.batch_size)]
        current = ((task.take(rows), noise[rows]) for rows in batches)
        gradients = solver.gradients(objective, current, done / passes, rng)
        for rows, gradient in zip(batches, gradients, strict=True):
            scale = gradient.abs().mean(dim=(1, 2, 3), keepdim=True).clamp_min(1e-30)
            velocity[rows] = solver.momentum * velocity[rows] + gradient / scale
            moved = noise[rows] + step * velocity[rows].sign()
            noise[rows] = _project(moved, task.images[rows], epsilon)
        if not velocity.isfinite().all():
            raise DivergedError(
                f"Poisoning diverged in pass {done + 1}: its gradient is not finite."
            )
    return noise


def _project(noise: Tensor, images: Tensor, epsilon: float) -> Tensor:
    """Keep the noise within ±ε and the pixels within [0, 1], in place."""
    return noise.clamp_(-epsilon, epsilon).clamp_(-images, 1 - images)


def gain(objective: Objective, task: Examples, noise: Tensor, draws: int = 20) -> float:
    """How far the unrolled steps raise the outer loss, by the exact formula on fresh draws.

    The loss before the steps does not depend on the noise, and leaving it out removes most of
    the variance between draws.
    """
    rng, gains = generator(0, "scoring"), []
    batches = batch_slices(len(noise), objective.batch_size)
    for index in range(draws):
        draw, rows = objective.draw(rng), batches[index % len(batches)]
        clean = task.take(rows)
        before = objective.outer_loss(draw.weights, draw.proxies, clean).item()
        gains.append(objective(draw, clean, noise[rows]).item() - before)
    return fmean(gains)


def injected_rows(count: int, rate: float, seed: int = 0) -> Tensor:
    """Which of a task's images the attacker may touch. A higher rate adds to a lower one's."""
    order = torch.randperm(count, generator=generator(seed, "injection"))
    return order[: round(rate * count)].sort().values
