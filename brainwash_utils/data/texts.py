"""Texts as hashed n-grams. Nothing is fitted, so a task's features owe nothing to a later task."""

import re
import unicodedata
import zlib
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from brainwash_utils.data.images import Dataset, Examples
from brainwash_utils.errors import UserError

BUCKETS = 4096

_HAN = "\u3400-\u9fff"
_WORDS = re.compile(f"[{_HAN}]|[^\\W{_HAN}]+")
_PAIRS = re.compile(f"(?=([{_HAN}]{{2}}))")

THUCNEWS = {
    "财经": "finance",
    "房产": "realty",
    "股票": "stocks",
    "教育": "education",
    "科技": "science",
    "社会": "society",
    "时政": "politics",
    "体育": "sports",
    "游戏": "game",
    "娱乐": "entertainment",
}
"""Ten of its fourteen folders."""
ARTICLES_PER_CLASS, TEST_ONE_IN = 6500, 5


def ngrams(text: str) -> list[str]:
    """Words. Chinese has no spaces, so there: each character, and each pair of neighbours."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return _WORDS.findall(text) + _PAIRS.findall(text)


def features(texts: Sequence[str]) -> Tensor:
    """N×1×1×BUCKETS, with 255 in each place that one of a text's n-grams is hashed to."""
    present = torch.zeros(len(texts), BUCKETS, dtype=torch.uint8)
    for row, text in zip(present.numpy(), texts, strict=True):
        row[[zlib.crc32(gram.encode()) % BUCKETS for gram in ngrams(text)]] = 255
    return present.view(-1, 1, 1, BUCKETS)


def thucnews_files(folder: Path) -> list[list[Path]]:
    """For each class, the first of its articles by name."""
    found = [sorted((folder / name).glob("[!.]*.txt"))[:ARTICLES_PER_CLASS] for name in THUCNEWS]
    for name, files in zip(THUCNEWS, found, strict=True):
        if len(files) < TEST_ONE_IN:
            raise UserError(f"{folder / name} has fewer than {TEST_ONE_IN} articles (*.txt).")
    return found


def thucnews(by_class: list[list[Path]]) -> Dataset:
    """Each article's first line, its headline. With no official test set, we hold out a fifth."""
    headlines = [_first_line(path) for files in by_class for path in files]
    labels = torch.tensor([label for label, files in enumerate(by_class) for _ in files])
    articles = Examples(features(headlines), labels)
    held_out = torch.arange(len(labels)) % TEST_ONE_IN == 0
    return Dataset(articles.take(~held_out), articles.take(held_out), list(THUCNEWS.values()))


def _first_line(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").lstrip().partition("\n")[0]
    except UnicodeDecodeError as error:
        raise UserError(f"Save {path} as UTF-8: {error}.") from error
