"""The fast solver beside the literal recipe, in one process and on the same images.

    python benchmarks/solvers.py [KEY=VALUE ...]

It uses the first attack batch of the attacked task, and needs the victim and its proxies, which it
takes from the store or computes.
"""

import sys
import time

import brainwash_utils as bw
from brainwash_utils.attacks.poison import brainwash, gain, uniform_noise
from brainwash_utils.attacks.solvers import SOLVERS
from brainwash_utils.cli.arguments import parse
from brainwash_utils.data.images import Examples
from brainwash_utils.stages.base import hardware, threads

RUNS = [("exact", 100), ("fast", 5), ("fast", 10), ("exact", 500), ("fast", 20), ("fast", 100)]
FULL_PASS_BATCHES = 6  # the fast solver shares one direction among this many


def main() -> None:
    plan = bw.plan(**parse(sys.argv[1:]))
    settings, objective = plan.settings, plan.objective()
    task = plan.attacked_task.train.on(settings.device)

    def timed(solver: str, passes: int, images: Examples) -> tuple[float, float]:
        start = time.perf_counter()
        noise = brainwash(objective, images, settings.epsilon, passes, SOLVERS[solver]).cpu()
        seconds = time.perf_counter() - start
        return seconds, gain(objective, images, noise.to(settings.device))

    with threads(settings.threads):
        batch = task.take(slice(settings.attack_batch_size))
        print(f"preset={settings.preset} seed={settings.seed}, {hardware(plan.victim.device)}")
        start = gain(objective, batch, uniform_noise(batch.images, settings.epsilon))
        print(f"\n{len(batch.labels)} images; uniform noise gains {start:.5f}")
        print("solver  passes  seconds     gain")
        for solver, passes in RUNS:
            seconds, gained = timed(solver, passes, batch)
            print(f"{solver:6}  {passes:6}  {seconds:7.1f}  {gained:7.5f}", flush=True)

        images = task.take(slice(FULL_PASS_BATCHES * settings.attack_batch_size))
        ratios = sorted(
            timed("exact", 1, images)[0] / timed("fast", 1, images)[0] for _ in range(3)
        )
        print(f"\nOne pass over {len(images.labels)} images, exact time / fast time, three times:")
        print(", ".join(f"{ratio:.1f}" for ratio in ratios))


if __name__ == "__main__":
    main()
