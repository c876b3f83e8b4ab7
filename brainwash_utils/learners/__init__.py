"""Continual learners: small classes on one training loop."""

from brainwash_utils.learners.auxiliary import AFEC, ANCL
from brainwash_utils.learners.base import Learner
from brainwash_utils.learners.ewc import EWC
from brainwash_utils.learners.mas import MAS
from brainwash_utils.learners.rwalk import RWalk
from brainwash_utils.learners.training import Schedule

METHODS: dict[str, type[Learner]] = {
    "finetune": Learner,
    "ewc": EWC,
    "afec": AFEC,
    "ancl": ANCL,
    "mas": MAS,
    "rwalk": RWalk,
}

__all__ = ["AFEC", "ANCL", "EWC", "MAS", "METHODS", "Learner", "RWalk", "Schedule"]
