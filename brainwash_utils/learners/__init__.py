"""Continual learners: small classes on one training loop."""

from brainwash_utils.learners.base import Learner, Schedule
from brainwash_utils.learners.ewc import EWC

METHODS: dict[str, type[Learner]] = {"finetune": Learner, "ewc": EWC}

__all__ = ["EWC", "METHODS", "Learner", "Schedule"]
