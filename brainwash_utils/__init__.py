"""A companion to the paper BrainWash: bounded noise that makes a continual learner forget.

>>> import brainwash_utils as bw
>>> bw.run(preset="demo", attack="brainwash", epsilon=0.3).forgetting  # doctest: +SKIP
"""

from importlib import import_module
from typing import TYPE_CHECKING

from brainwash_utils.errors import UserError

if TYPE_CHECKING:
    from brainwash_utils.studies import Result, compare, plan, run, sweep
    from brainwash_utils.summary import summarize
    from brainwash_utils.tuning import search, tune

__all__ = ["Result", "UserError", "compare", "plan", "run", "search", "summarize", "sweep", "tune"]


def __getattr__(name: str) -> object:
    # Importing torch takes seconds, which `brainwash --help` and a misspelt setting need not pay.
    if name in __all__:
        module = {"search": "tuning", "tune": "tuning", "summarize": "summary"}.get(name, "studies")
        return getattr(import_module(f"brainwash_utils.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
