"""Find a data set's files, and keep the decoded images in the store."""

import hashlib
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from brainwash_utils.data import readers
from brainwash_utils.data.images import Dataset, Examples
from brainwash_utils.errors import UserError
from brainwash_utils.steps import prefixed, under
from brainwash_utils.store import Store, key_of

VERSION = 1  # of the readers: raise it when the same files give other tensors

KNOWN_CLASSES = {"mnist_sample": 10, "cifar100": 100}
"""Lets an impossible split be refused before anything is downloaded or decoded."""


class Source(NamedTuple):
    files: list[Path]
    read: Callable[[], Dataset]


def load(name: str, store: Store) -> Dataset:
    """The data set, decoded once and then served from the store while its files stay the same."""
    source = _locate(name)
    recipe = {"version": VERSION, "files": [(path.name, _digest(path)) for path in source.files]}
    entry = store.entry("data", key_of(recipe))
    with entry.claim() as to_do:
        if to_do:
            train, test, class_names = source.read()
            tensors = prefixed("train", train.in_content_order()._asdict())
            tensors |= prefixed("test", test.in_content_order()._asdict())
            entry.result.write(tensors, {"recipe": recipe, "class_names": class_names})
    tensors, info = entry.result.read()
    train, test = (Examples(**under(split, tensors)) for split in ("train", "test"))
    return Dataset(train, test, info["class_names"])


def _locate(name: str) -> Source:
    if name == "mnist_sample":
        return Source([readers.MNIST_SAMPLE], readers.mnist_sample)
    folder = _folder(name)
    train = sorted(folder.rglob("train*.parquet"))
    if train:
        if len(places := {str(path.parent) for path in train}) > 1:
            raise UserError(
                f"dataset={name} holds several data sets. Choose from {sorted(places)}."
            )
        test = sorted(train[0].parent.glob("test*.parquet"))
        for shards in (train, test):
            _check_complete(shards)
        if not test:
            raise UserError(f"The data folder {folder} has no test*.parquet file.")
        names = next(folder.glob("classes.txt"), None)
        files = [*train, *test, *([names] if names else [])]
        return Source(files, partial(readers.parquet, train, test, names))
    root = folder.parent if name == "cifar100" else folder
    files = [root / "cifar-100-python" / part for part in ("train", "test", "meta")]
    if name == "cifar100" and not all(path.is_file() for path in files):
        readers.torchvision_cifar100(root, download=True)
    if all(path.is_file() for path in files):
        # If the official files prove to be damaged, fetch them again.
        read = partial(readers.torchvision_cifar100, root, download=name == "cifar100")
        return Source(files, read)
    raise UserError(f"The data folder {folder} has no train*.parquet file and no cifar-100-python.")


def _check_complete(shards: list[Path]) -> None:
    """A missing or doubled file of a numbered set would change the data without a word."""
    for path in shards:
        if (total := re.search(r"-\d+-of-(\d+)", path.name)) and int(total[1]) != len(shards):
            raise UserError(
                f"{path} is one of {int(total[1])} files, "
                f"but there are {len(shards)}: {', '.join(shard.name for shard in shards)}."
            )


def _folder(name: str) -> Path:
    """A path is taken as given. A bare name is sought in BRAINWASH_DATA, then where we are."""
    path = Path(name).expanduser()
    if path.name != name:
        if not path.is_dir():
            raise UserError(f"dataset={name}: there is no data folder at {path.absolute()}.")
        return path
    chosen = os.environ.get("BRAINWASH_DATA")
    root = Path(chosen or "~/.cache/brainwash/data").expanduser()
    if name not in KNOWN_CLASSES and not (root / name).is_dir() and path.is_dir():
        return path
    if chosen and not root.is_dir():
        raise UserError(f"The data folder {root} (BRAINWASH_DATA) does not exist.")
    if name not in KNOWN_CLASSES and not (root / name).is_dir():
        raise UserError(
            f"dataset={name}: there is no data folder {root / name}. "
            f"Give a folder in BRAINWASH_DATA, a path, or one of: {', '.join(KNOWN_CLASSES)}."
        )
    return root / name


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
