"""Turn files into uint8 tensors, with labels that count from 0."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import torch

from brainwash_utils.data.images import Dataset, Examples
from brainwash_utils.errors import UserError

ARRAYS = ("train_x.npy", "train_y.npy", "test_x.npy", "test_y.npy")
CIFAR_FILES = {
    "cifar100": [f"cifar-100-python/{part}" for part in ("train", "test", "meta")],
    "cifar10": [
        f"cifar-10-batches-py/{part}"
        for part in (*(f"data_batch_{n}" for n in range(1, 6)), "test_batch", "batches.meta")
    ],
}


def torchvision_cifar(name: str, root: Path, *, download: bool = False) -> Dataset:
    """The official archive. torchvision checks each file's MD5 before it unpickles it."""
    from torchvision import datasets  # takes seconds to import

    reader = getattr(datasets, name.upper())
    try:
        with redirect_stdout(sys.stderr):  # standard output is for results
            train, test = (reader(root, train=part, download=download) for part in (True, False))
    except (OSError, RuntimeError) as error:
        raise UserError(
            f"Cannot get {name} in {root} ({error}). Download {reader.url} and unpack it "
            f"there, or put its Parquet files in {root / name}."
        ) from error
    return Dataset(
        examples(train.data, train.targets), examples(test.data, test.targets), train.classes
    )


def arrays(folder: Path, names_file: Path | None) -> Dataset:
    """The BrainWash authors' form: uint8 images as N×H×W×3, and their N labels."""
    parts = []
    for images_file, labels_file in (ARRAYS[:2], ARRAYS[2:]):
        images, labels = _array(folder / images_file), _array(folder / labels_file)
        if images.dtype != np.uint8 or images.ndim != 4 or images.shape[3] != 3:
            raise UserError(
                f"{folder / images_file} holds {images.dtype} values of shape {images.shape}, "
                "and should hold uint8 images as N×H×W×3."
            )
        if labels.dtype.kind not in "iuf" or labels.size != len(images) or (labels % 1).any():
            raise UserError(f"{folder / labels_file} should hold {len(images)} whole numbers.")
        parts.append(examples(images, labels.astype(np.int64).ravel().tolist()))
    return checked_dataset(folder, parts[0], parts[1], names_file)


def checked_dataset(
    source: Path, train: Examples, test: Examples, names_file: Path | None = None
) -> Dataset:
    """Check that the two parts belong together, and count their labels from 0."""
    if not (len(train.labels) and len(test.labels)):
        raise UserError(f"{source} holds no {'test' if len(train.labels) else 'training'} images.")
    if train.images.shape[1:] != test.images.shape[1:]:
        raise UserError(f"The test images in {source} differ in size from the training images.")
    values = train.labels.unique()
    if odd := sorted(set(values.tolist()) ^ set(test.labels.tolist())):
        raise UserError(f"In {source}, labels {odd} are not in both train and test.")
    names = _class_names(names_file, values.tolist())
    train, test = (s._replace(labels=torch.searchsorted(values, s.labels)) for s in (train, test))
    return Dataset(train, test, names)


def examples(images_nhwc: np.ndarray, labels: list[int]) -> Examples:
    return Examples(torch.from_numpy(images_nhwc).permute(0, 3, 1, 2), torch.tensor(labels))


def _class_names(names_file: Path | None, values: list[int]) -> list[str]:
    if names_file is None:
        return [str(value) for value in values]
    try:
        lines = names_file.read_text(encoding="utf-8-sig").strip().splitlines()
    except UnicodeDecodeError as error:
        raise UserError(f"Save {names_file} as UTF-8: {error}.") from error
    if values != list(range(len(lines))):
        raise UserError(
            f"{names_file} has {len(lines)} names, for labels counted from 0, "
            f"but the files hold {len(values)} labels, from {values[0]} to {values[-1]}."
        )
    return [line.strip() for line in lines]


def _array(path: Path) -> np.ndarray:
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        raise UserError(f"Cannot read {path} as a plain NumPy array: {error}") from error
