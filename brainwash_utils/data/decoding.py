"""Encoded images to one array of 8-bit RGB pixels."""

import io
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

from brainwash_utils.errors import UserError

CHUNK = 256  # encoded images in memory at a time: ImageNet's originals come to 7 GB


def decode_all(items: Iterable[tuple[str, object]], side: int | None = None) -> np.ndarray:
    """Each item is a place, for messages, and the bytes found there. The result is N×H×W×3.

    With `side`, the middle square of each image is scaled to that size.
    """
    images: list[np.ndarray] = []
    rest = iter(items)
    with (
        ThreadPoolExecutor(4 if side else 1) as pool,  # only large images gain from threads
        tqdm(desc="decoding", unit=" images", leave=False, delay=1, mininterval=2) as bar,
    ):
        while chunk := list(islice(rest, CHUNK)):
            decoded = (pool.map if side else map)(partial(_decode, side=side), chunk)
            for (place, _), image in zip(chunk, decoded, strict=True):
                images.append(image)
                if image.shape != images[0].shape:
                    raise UserError(
                        f"Cannot read {place}: the image differs in size from the first one. "
                        "Only a data set named miniimagenet or mini-imagenet is resized."
                    )
            bar.update(len(chunk))
    return np.stack(images) if images else np.empty((0, 0, 0, 3), np.uint8)


def _decode(item: tuple[str, object], side: int | None) -> np.ndarray:
    place, encoded = item
    try:
        if not isinstance(encoded, bytes):
            raise ValueError("it holds no encoded image")
        with Image.open(io.BytesIO(encoded)) as image:
            # A plain conversion would turn 16-bit images white and expose colour under alpha.
            if image.mode not in ("RGB", "L", "P", "CMYK") or image.has_transparency_data:
                raise ValueError(f"only opaque 8-bit images are read, and this one is {image.mode}")
            ImageOps.exif_transpose(image, in_place=True)
            colour = image.convert("RGB")
        return np.asarray(ImageOps.fit(colour, (side, side)) if side else colour)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise UserError(f"Cannot read {place}: {error}.") from error
