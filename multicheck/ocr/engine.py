"""What an OCR engine is, and how one is made to read an image of any shape."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from PIL import Image

from multicheck.errors import MultiCheckError
from multicheck.ocr.layout import Piece, in_reading_order

SMALLEST_SIDE = 8  # no letter fits in fewer pixels, and engines crash on slivers
LARGEST_TILE = 2560 * 1600
CLOSE_PIXELS = 1600 * 900  # enough to find the body text of a desktop screenshot


class OcrUnavailableError(MultiCheckError):
    """The engine cannot start with these settings. No image is at fault, and none can be read."""


class Engine(Protocol):
    def find(self, image: Image.Image) -> list[Piece]:
        """The text in an RGB image of ordinary shape, in any order."""
        ...


def read(engine: Engine, image: Image.Image) -> str:
    if min(image.size) < SMALLEST_SIDE:
        return ""
    return in_reading_order(list(_pieces(engine, _trimmed(image))))


def _trimmed(image: Image.Image) -> Image.Image:
    """Without blank margins, which cost time and make detectors miss a lone line on an empty page."""
    paper = image.crop((0, 0, 1, 1)).tobytes()
    box = image.point([abs(level - shade) > 16 for shade in paper for level in range(256)]).getbbox()
    if box is None:
        return image
    left, top, right, bottom = box
    pad = max(64, (bottom - top) // 2)
    return image.crop(
        (max(0, left - pad), max(0, top - pad), min(image.width, right + pad), min(image.height, bottom + pad))
    )


def _pieces(engine: Engine, image: Image.Image) -> Iterator[Piece]:
    """Engines shrink an image to a fixed size, where a long screenshot is a blur. So it is read a screen at a time."""
    screen = max(image.width, 640)
    step = image.height if image.height <= 2.5 * screen else screen
    margin = screen // 8  # a line is whole in the tile that holds its middle
    for start in range(0, image.height, step):
        top = max(0, start - margin)
        tile = image.crop((0, top, image.width, min(image.height, start + step + margin)))
        small = shrunk(tile, LARGEST_TILE)
        scale = tile.height / small.height
        for piece in engine.find(small):
            placed = Piece(
                piece.text, piece.left * scale, top + piece.top * scale, piece.right * scale, top + piece.bottom * scale
            )
            if start <= placed.middle < start + step:
                yield placed


def is_page(image: Image.Image) -> bool:
    """Whether this is a screenshot or a scan, which may hold small print: a third of it is one flat shade."""
    shades = np.array(image.resize((64, 64), Image.Resampling.NEAREST).convert("L").histogram())
    return bool(np.convolve(shades, np.ones(3)).max() > shades.sum() / 3)


def shrunk(image: Image.Image, pixels: int) -> Image.Image:
    """The image in its own proportions, with at most about this many pixels."""
    scale = (pixels / (image.width * image.height)) ** 0.5
    if scale >= 1:
        return image
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
