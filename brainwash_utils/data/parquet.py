"""Hugging Face's form: a column of encoded images or of texts, and a column of whole numbers."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import torch

from brainwash_utils.data import texts
from brainwash_utils.data.decoding import CHUNK, decode_all
from brainwash_utils.data.images import Dataset, Examples
from brainwash_utils.data.readers import checked_dataset, examples
from brainwash_utils.errors import UserError

IMAGE_COLUMNS, TEXT_COLUMNS = ("img", "image"), ("text", "content")
LABEL_COLUMNS = ("fine_label", "label")


def read(
    train_files: list[Path], test_files: list[Path], names_file: Path | None, side: int | None
) -> Dataset:
    train, test = _split(train_files, side), _split(test_files, side)
    return checked_dataset(train_files[0].parent, train, test, names_file)


def _split(files: list[Path], side: int | None) -> Examples:
    labels: list[int] = []
    columns: set[str] = set()

    def cells() -> Iterator[tuple[str, object]]:
        for path in files:
            for row, (column, cell, label) in enumerate(_rows(path)):
                place = f"row {row} of {path}"
                if not isinstance(label, int):
                    raise UserError(
                        f"Cannot read {place}: the label {label!r} is not a whole number."
                    )
                labels.append(label)
                columns.add(column)
                yield place, cell.get("bytes") if isinstance(cell, dict) else cell

    rest = cells()
    first = [cell] if (cell := next(rest, None)) else []
    if columns.isdisjoint(TEXT_COLUMNS):
        return examples(decode_all(chain(first, rest), side), labels)
    features = texts.features([_text(*cell) for cell in chain(first, rest)])
    return Examples(features, torch.tensor(labels))


def _text(place: str, cell: object) -> str:
    if not isinstance(cell, str):
        raise UserError(f"Cannot read {place}: it holds no text.")
    return cell


def _rows(path: Path) -> Iterator[tuple[str, object, object]]:
    """The name of the column of images or texts, its cell, and the label."""
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            columns = []
            for choices in (IMAGE_COLUMNS + TEXT_COLUMNS, LABEL_COLUMNS):
                present = [name for name in choices if name in file.schema_arrow.names]
                if not present:
                    raise UserError(f"{path} has no column named {' or '.join(choices)}.")
                columns.append(present[0])
            for batch in file.iter_batches(CHUNK, columns=columns):
                for cell, label in zip(*(batch[name].to_pylist() for name in columns), strict=True):
                    yield columns[0], cell, label
    except (pyarrow.ArrowException, OSError) as error:
        raise UserError(f"Cannot read {path} as Parquet: {error}") from error
