"""From pieces of text at their places in an image, to the text that a person would read."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Self

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, slots=True)
class Piece:
    """A word or a line, and the middle of its edges in pixels."""

    text: str
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def at(cls, text: str, corners: ArrayLike) -> Self:
        """`corners` is [4, 2]. Edges are averaged, so that slanted lines do not overlap their neighbours."""
        (left, top), (right, bottom) = np.sort(np.asarray(corners), axis=0).reshape(2, 2, 2).mean(axis=1).tolist()
        return cls(text.strip(), left, top, right, bottom)

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2


def in_reading_order(pieces: Sequence[Piece]) -> str:
    """Top to bottom, and column by column where there are columns of prose. A paragraph comes out as one line."""
    backwards = _right_to_left("".join(piece.text for piece in pieces))
    text, above = "", None
    for line in _lines([piece for piece in pieces if piece.text], backwards):
        if above:
            text += " " if _wraps(above, line) else "\n"
        text += " ".join(piece.text for piece in line)
        above = line
    return text


def _right_to_left(text: str) -> bool:
    directions = [unicodedata.bidirectional(character) for character in text]
    return directions.count("R") + directions.count("AL") > directions.count("L")


def _lines(pieces: list[Piece], backwards: bool) -> list[list[Piece]]:
    """Cut the page in two again and again: at a gutter if there is one, else at the widest space between rows."""
    lines = []
    regions = [pieces] if pieces else []
    while regions:
        region = regions.pop()
        width, left, right = _widest_gap(region, lambda piece: (piece.left, piece.right))
        height, upper, lower = _widest_gap(region, _core)
        if not lower:
            lines.append(sorted(region, key=lambda piece: piece.left, reverse=backwards))
        elif width > max(height / 2, median(piece.height for piece in region)) and _is_prose(left) and _is_prose(right):
            regions += [left, right] if backwards else [right, left]
        else:
            regions += [lower, upper]
    return lines


def _core(piece: Piece) -> tuple[float, float]:
    # Detectors pad their boxes, so those of two rows overlap. Their middles do not.
    return piece.middle - piece.height / 5, piece.middle + piece.height / 5


def _widest_gap(
    pieces: list[Piece], span: Callable[[Piece], tuple[float, float]]
) -> tuple[float, list[Piece], list[Piece]]:
    """The widest stretch of an axis that no piece covers, and the pieces before and after it."""
    ordered = sorted(pieces, key=span)
    starts, ends = np.array([span(piece) for piece in ordered]).T
    gaps = starts[1:] - np.maximum.accumulate(ends)[:-1]
    if not (gaps > 0).any():
        return 0.0, ordered, []
    cut = int(gaps.argmax()) + 1
    return float(gaps.max()), ordered[:cut], ordered[cut:]


def _is_prose(pieces: list[Piece]) -> bool:
    """Not a column of a table, whose names and figures only make sense row by row."""
    words = [sum(any(map(str.isalpha, word)) for word in piece.text.split()) for piece in pieces]
    return len(pieces) > 1 and median(words) >= 2


def _wraps(above: list[Piece], line: list[Piece]) -> bool:
    """Whether a line goes on from the one above: close under it, in type of about the same size, and no table's row."""
    small, large = sorted(median(piece.height for piece in row) for row in (above, line))
    drop = median(piece.middle for piece in line) - median(piece.middle for piece in above)
    spaced = any(_widest_gap(row, lambda piece: (piece.left, piece.right))[0] > 2 * large for row in (above, line))
    return 0 < drop < 1.8 * large and large < 1.7 * small and not spaced
