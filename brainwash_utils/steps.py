"""What makes long work repeatable and resumable.

An algorithm keeps all its changing state in named tensors, updates them in place, and draws each
step's random numbers from a generator of that step's own. A checkpoint is then just those tensors
and a step number.
"""

import hashlib
import math
from collections.abc import Callable, Iterable

import torch
from torch import Tensor

Tensors = dict[str, Tensor]

Loop = Callable[[int, Tensors], Iterable[int]]
"""Takes a step count and the live state; yields the steps still to do. It may restore the state."""


def plain_loop(count: int, state: Tensors) -> Iterable[int]:
    """Every step, with no checkpoints."""
    return range(count)


def generator(seed: int, *purpose: str | int) -> torch.Generator:
    """Random numbers for one purpose, whatever was drawn elsewhere. On the CPU for any device."""
    digest = hashlib.sha256(repr((seed, *purpose)).encode()).digest()
    return torch.Generator().manual_seed(int.from_bytes(digest[:8]))


def uniform(shape: Iterable[int], bound: float, rng: torch.Generator) -> Tensor:
    """Values drawn evenly from ±bound."""
    return torch.empty(tuple(shape)).uniform_(-bound, bound, generator=rng)


def cosine_decay(progress: float) -> float:
    """From 1 to 0, as `progress` goes from 0 to 1."""
    return (1 + math.cos(math.pi * progress)) / 2


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: Tensors) -> Tensors:
    """The inverse of `prefixed`; other names are left out."""
    start = f"{prefix}."
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}
