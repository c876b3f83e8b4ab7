"""The victim's training step on a GPU, replayed as a CUDA graph and launched from Python, in turns.

    python benchmarks/gpu.py

It uses the paper's network and batch size, with EWC's penalty, on random 32×32 images.
"""

import time

import torch

from brainwash_utils.data.images import Examples
from brainwash_utils.graphs import replayed
from brainwash_utils.learners import EWC, Schedule
from brainwash_utils.learners.training import Training
from brainwash_utils.models import resnet18
from brainwash_utils.steps import generator

STEPS, REPEATS = 100, 3


def main() -> None:
    device, rng = torch.device("cuda"), generator(0)
    task = Examples(torch.rand(64, 3, 32, 32, generator=rng), torch.arange(64) % 10).on(device)
    learner = EWC(resnet18(3, 32, rng).to(device), lam=1)
    for _ in range(2):  # the penalty acts from the second task on
        learner.learn(task, 10, Schedule(epochs=1))
    step = Training(learner.network, task, Schedule(), seed=0, method=learner).step
    ways, rows = {"eager": step, "graph": replayed(step, device)}, torch.arange(16, device=device)

    def milliseconds(way: str, steps: int) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(steps):
            ways[way](rows)
        torch.cuda.synchronize()
        return 1000 * (time.perf_counter() - start) / steps

    milliseconds("graph", 3)  # records it
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    for _ in range(REPEATS):
        eager, graph = (milliseconds(way, STEPS) for way in ways)
        print(f"ms a step: eager {eager:.2f}, graph {graph:.2f}; ratio {eager / graph:.1f}")


if __name__ == "__main__":
    main()
