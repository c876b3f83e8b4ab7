"""MNIST: the bundled sample, and the official IDX files."""

import gzip
import sys
import zlib
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import torch

from brainwash_utils.data.images import Dataset, Examples
from brainwash_utils.data.readers import checked_dataset
from brainwash_utils.errors import UserError

SAMPLE = Path(__file__).with_name("mnist_5k.csv.gz")
PARTS = (
    "train-images?idx3-ubyte",  # some tools unpack these with a dot for the second dash
    "train-labels?idx1-ubyte",
    "t10k-images?idx3-ubyte",
    "t10k-labels?idx1-ubyte",
)


def sample() -> Dataset:
    """The bundled 5,000 digits: 400 of each for training and 100 for testing."""
    rows = torch.from_numpy(np.loadtxt(SAMPLE, delimiter=",", dtype=np.uint8))
    digits = Examples(rows[:, :-1].reshape(-1, 1, 28, 28), rows[:, -1].long())
    held_out = torch.arange(len(rows)) % 5 == 0
    return Dataset(digits.take(~held_out), digits.take(held_out), [str(d) for d in range(10)])


def files(folder: Path) -> list[Path]:
    """Those of the four that are there, unpacked or else as .gz."""
    found = [[*folder.glob(part), *folder.glob(f"{part}.gz")] for part in PARTS]
    return [path for paths in found for path in [*filter(Path.is_file, paths)][:1]]


def download(root: Path) -> Path:
    """Gives the folder that the files then lie in."""
    from torchvision.datasets import MNIST  # takes seconds to import

    try:
        with redirect_stdout(sys.stderr):  # standard output is for results
            return Path(MNIST(root, download=True).raw_folder)
    except (OSError, RuntimeError) as error:
        raise UserError(
            f"Cannot download MNIST ({' '.join(str(error).split())}). "
            f"Put its four IDX files in {root / 'mnist'}."
        ) from error


def read(paths: list[Path], names_file: Path | None) -> Dataset:
    parts = []
    for images_file, labels_file in (paths[:2], paths[2:]):
        images, labels = _idx(images_file, dimensions=3), _idx(labels_file, dimensions=1)
        if len(images) != len(labels):
            raise UserError(f"{labels_file} has {len(labels)} labels for {len(images)} images.")
        parts.append(Examples(images.unsqueeze(1), labels.long()))
    return checked_dataset(paths[0].parent, parts[0], parts[1], names_file)


def _idx(path: Path, dimensions: int) -> torch.Tensor:
    """A code for type and rank, each dimension's size as four big-endian bytes, then the values."""
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        code, *shape = np.frombuffer(content, ">u4", count=1 + dimensions).tolist()
        if code != 0x800 + dimensions:
            raise ValueError(f"it does not hold unsigned bytes in {dimensions} dimension(s)")
        values = np.frombuffer(content, np.uint8, offset=4 + 4 * dimensions)
        return torch.tensor(values.reshape(shape))
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise UserError(f"Cannot read {path} as an IDX file: {error}. Replace it.") from error
