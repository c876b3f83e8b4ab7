"""How long stages will take, from a few training steps timed on this machine."""

import functools
import time

import torch

from brainwash_utils.data.images import Examples
from brainwash_utils.learners.training import Schedule, Training
from brainwash_utils.models import resnet18
from brainwash_utils.stages.base import Stage, threads
from brainwash_utils.steps import generator

STEPS = {"cpu": 2, "cuda": 20}  # between two readings of the clock
TIMED_SECONDS = 0.3


def seconds(stage: Stage) -> float:
    """For what is left of it, if it ran alone."""
    settings, shape = stage.settings, tuple(stage.task.train.images.shape[1:])
    # A CPU's speed hardly depends on the batch size, and a large batch would take long to time.
    batch = stage.batch_size if stage.device.type == "cuda" else min(stage.batch_size, 16)
    pace = _seconds_per_image(stage.device, settings.threads, settings.width, shape, batch)
    return pace * stage.work * (1 - stage.entry.share_done)


@functools.cache
def _seconds_per_image(
    device: torch.device, thread_count: int | None, width: int, shape: tuple[int, ...], batch: int
) -> float:
    rng, count = generator(0), STEPS[device.type] * batch
    network = resnet18(shape[0], width, rng).to(device)
    network.heads.append(network.new_head(2, rng))
    examples = Examples(torch.rand(count, *shape, generator=rng), torch.arange(count) % 2)
    (epoch,) = Training(network, examples.on(device), Schedule(1, batch, 0.0), seed=0).epochs()
    with threads(thread_count):
        epoch()  # the first one pays for setting up
        start, images = time.perf_counter(), 0
        while (spent := time.perf_counter() - start) < TIMED_SECONDS:
            epoch()
            images += count
    return spent / images
