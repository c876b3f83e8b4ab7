"""Run stages: each once and after its inputs, several at a time where the hardware has room."""

import sys
import threading
import traceback
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial

import torch
from tqdm import tqdm

from brainwash_utils.graphs import own_stream
from brainwash_utils.stages.base import Stage

MOST_WORKERS = {"cpu": 4, "cuda": 8}  # they are threads, and take turns at the Python in between

Failures = dict[str, Exception]
"""By stage key. A stage that could not start has the failure of its input."""


def execute(stages: Iterable[Stage]) -> None:
    """Finish them all, or raise the first failure."""
    for failure in attempt(stages).values():
        raise failure


def attempt(stages: Iterable[Stage]) -> Failures:
    """Finish all that can be finished. Each stage must come after its inputs."""
    pending, failures = survey(stages)
    if pending:
        _Crew(pending, failures).run()
    return failures


def survey(stages: Iterable[Stage]) -> tuple[list[Stage], Failures]:
    """The stages still to do, and those that the store knows to diverge."""
    pending, failures = [], Failures()
    for key, stage in {stage.key: stage for stage in stages}.items():
        if failure := _inherited(stage, failures) or stage.divergence():
            failures[key] = failure
        elif stage.entry.state != "finished":
            pending.append(stage)
    return pending, failures


def _inherited(stage: Stage, failures: Failures) -> Exception | None:
    return next((failures[each.key] for each in stage.inputs if each.key in failures), None)


def workers(stages: list[Stage]) -> int:
    """How many can run at once, in the CPU's threads or in the GPU's free memory."""
    cores, counts = torch.get_num_threads(), [len(stages)]
    gpus = {stage.device for stage in stages if stage.device.type == "cuda"}
    free = {gpu: torch.cuda.mem_get_info(gpu)[0] for gpu in gpus}
    for stage in stages:
        counts.append(MOST_WORKERS[stage.device.type])
        if stage.device in free:
            counts.append(free[stage.device] // stage.gpu_bytes)
        else:
            counts.append(cores // (stage.settings.threads or cores))
    return max(1, min(counts))


class _Crew:
    """The calling thread and its helpers, under one progress bar with the time left for all."""

    def __init__(self, pending: list[Stage], failures: Failures) -> None:
        self.waiting, self.failures, self.count = list(pending), failures, len(pending)
        self.devices, self.threads = {stage.device for stage in pending}, torch.get_num_threads()
        self.left = {stage.key: stage.work * (1 - stage.entry.share_done) for stage in pending}
        """The work that remains, for each stage that has not ended."""
        self.changed, self.stopping = threading.Condition(), False
        self.helpers = [
            threading.Thread(target=self._work, daemon=True) for _ in range(workers(pending) - 1)
        ]
        watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        self.total = sum(self.left.values())
        self.bar = tqdm(
            total=self.total,
            bar_format="{percentage:3.0f}%|{bar:20}| {elapsed} gone, {remaining} left, {desc}",
            smoothing=0,
            miniters=0,
            mininterval=0.5 if watched else 15,  # a log file needs few lines
        )

    def run(self) -> None:
        with self.bar:
            for helper in self.helpers:
                helper.start()
            try:
                self._work()
            finally:
                self._stop()
                for helper in self.helpers:
                    helper.join()
                torch.set_num_threads(self.threads)
        torch.cuda.empty_cache()
        if self.left:  # a helper was ended by something other than a stage's failure
            raise KeyboardInterrupt

    def _work(self) -> None:
        try:
            torch.get_num_threads()  # first use gives a thread its count, and would undo ours
            torch.set_num_threads(self.threads)
            with ExitStack() as stack:
                for device in self.devices:
                    stack.enter_context(own_stream(device))
                while stage := self._next():
                    self._end(stage, _inherited(stage, self.failures) or self._try(stage))
        except _Stopped:
            pass
        finally:
            self._stop()

    def _try(self, stage: Stage) -> Exception | None:
        try:
            stage.run(partial(self._report, stage))
        except Exception as failure:
            # Its frames would keep the stage's tensors alive while the others go on.
            traceback.clear_frames(failure.__traceback__)
            return failure
        return stage.divergence()

    def _next(self) -> Stage | None:
        """Wait for a stage whose inputs have ended. None when there will be no more."""
        with self.changed:
            while self.left and not self.stopping:
                for stage in self.waiting:
                    if not any(each.key in self.left for each in stage.inputs):
                        self.waiting.remove(stage)
                        number = self.count - len(self.waiting)
                        self.bar.set_description_str(
                            f"stage {number} of {self.count}: {stage.label}"
                        )
                        return stage
                self.changed.wait(timeout=1)  # on Windows, Ctrl-C cannot break an endless wait
        return None

    def _report(self, stage: Stage, share: float) -> None:
        with self.changed:
            if self.stopping:
                raise _Stopped
            left = stage.work * (1 - share)
            self.bar.update(min(self.left[stage.key] - left, self.total - self.bar.n))
            self.left[stage.key] = left

    def _end(self, stage: Stage, failure: Exception | None) -> None:
        with self.changed:
            self._report(stage, 1)
            del self.left[stage.key]
            if failure:
                self.failures[stage.key] = failure
            self.changed.notify_all()

    def _stop(self) -> None:
        with self.changed:
            self.stopping = True
            self.changed.notify_all()


class _Stopped(BaseException):
    """Ends a worker at its next step, once another has been interrupted."""
