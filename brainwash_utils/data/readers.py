"""Turn files into uint8 tensors, with labels that count from 0."""

import io
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from brainwash_utils.data.images import Dataset, Examples
from brainwash_utils.errors import UserError

MNIST_SAMPLE = Path(__file__).with_name("mnist_5k.csv.gz")

IMAGE_COLUMNS = ("img", "image")
LABEL_COLUMNS = ("fine_label", "label")


def mnist_sample() -> Dataset:
    """The bundled 5,000 digits: 400 of each for training and 100 for testing."""
    rows = torch.from_numpy(np.loadtxt(MNIST_SAMPLE, delimiter=",", dtype=np.uint8))
    digits = Examples(rows[:, :-1].reshape(-1, 1, 28, 28), rows[:, -1].long())
    held_out = torch.arange(len(rows)) % 5 == 0
    return Dataset(digits.take(~held_out), digits.take(held_out), [str(d) for d in range(10)])


def torchvision_cifar100(root: Path, *, download: bool = False) -> Dataset:
    """The official archive. torchvision checks each file's MD5 before it unpickles it."""
    from torchvision.datasets import CIFAR100  # takes seconds to import

    try:
        with redirect_stdout(sys.stderr):  # standard output is for results
            train, test = (CIFAR100(root, train=part, download=download) for part in (True, False))
    except (OSError, RuntimeError) as error:
        raise UserError(
            f"Cannot get CIFAR-100 in {root} ({error}). Download {CIFAR100.url} and unpack it "
            f"there, or put its Parquet files in {root / 'cifar100'}."
        ) from error
    return Dataset(
        _examples(train.data, train.targets), _examples(test.data, test.targets), train.classes
    )


def parquet(train_files: list[Path], test_files: list[Path], names_file: Path | None) -> Dataset:
    """Hugging Face's image format: a column of encoded images and a column of whole numbers."""
    train, test = _parquet_split(train_files), _parquet_split(test_files)
    if train.images.shape[1:] != test.images.shape[1:]:
        raise UserError(f"The images in {test_files[0]} differ in size from the training images.")
    values = train.labels.unique()
    if odd := sorted(set(values.tolist()) ^ set(test.labels.tolist())):
        raise UserError(f"In {train_files[0].parent}, labels {odd} are not in both train and test.")
    names = [str(value) for value in values.tolist()]
    if names_file:
        try:
            lines = names_file.read_text(encoding="utf-8-sig").strip().splitlines()
        except UnicodeDecodeError as error:
            raise UserError(f"Save {names_file} as UTF-8: {error}.") from error
        if values.tolist() != list(range(len(lines))):
            raise UserError(
                f"{names_file} has {len(lines)} names, for labels counted from 0, "
                f"but the files hold {len(values)} labels, from {values[0]} to {values[-1]}."
            )
        names = [line.strip() for line in lines]
    train, test = (s._replace(labels=torch.searchsorted(values, s.labels)) for s in (train, test))
    return Dataset(train, test, names)


def _parquet_split(files: list[Path]) -> Examples:
    images: list[np.ndarray] = []
    labels: list[int] = []
    for path in tqdm(files, desc="decoding images", unit="file", leave=False, delay=1):
        for row, (encoded, label) in enumerate(_parquet_rows(path)):
            try:
                if not isinstance(label, int):
                    raise ValueError(f"the label {label!r} is not a whole number")
                images.append(_decode(encoded))
                if images[-1].shape != images[0].shape:
                    raise ValueError("the image differs in size from the first one")
            except (OSError, ValueError) as error:
                raise UserError(f"Cannot read row {row} of {path}: {error}.") from error
            labels.append(label)
    if not labels:
        raise UserError(f"{files[0]} holds no images.")
    return _examples(np.stack(images), labels)


def _parquet_rows(path: Path) -> list[tuple[object, object]]:
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.read_table(path)
    except pyarrow.ArrowException as error:
        raise UserError(f"Cannot read {path} as Parquet: {error}") from error
    columns = []
    for choices in (IMAGE_COLUMNS, LABEL_COLUMNS):
        present = [name for name in choices if name in table.column_names]
        if not present:
            raise UserError(f"{path} has no column named {' or '.join(choices)}.")
        columns.append(table[present[0]].to_pylist())
    return list(zip(*columns, strict=True))


def _decode(cell: object) -> np.ndarray:
    from PIL import Image, ImageOps

    encoded = cell.get("bytes") if isinstance(cell, dict) else cell
    if not isinstance(encoded, bytes):
        raise ValueError("it holds no encoded image")
    with Image.open(io.BytesIO(encoded)) as image:
        # A plain conversion would turn 16-bit images white and expose colour hidden under alpha.
        if image.mode not in ("RGB", "L", "P", "CMYK") or image.has_transparency_data:
            raise ValueError(f"only opaque 8-bit images are read, and this one is {image.mode}")
        ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(image.convert("RGB"))


def _examples(images_nhwc: np.ndarray, labels: list[int]) -> Examples:
    return Examples(torch.from_numpy(images_nhwc).permute(0, 3, 1, 2), torch.tensor(labels))
