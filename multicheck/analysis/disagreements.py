"""The rows on which two systems disagree: a list of all of them, and a few to look at."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from multicheck.analysis.findings import Comparison, System
from multicheck.analysis.matching import Matched
from multicheck.analysis.predictions import Predictions, excerpt
from multicheck.analysis.table import Table, words
from multicheck.data import images
from multicheck.data.fetch import Fetcher
from multicheck.data.tables import Row
from multicheck.errors import MultiCheckError
from multicheck.schema import Pair

EXAMPLES_EACH_WAY = 3
THUMBNAIL_SIDE = 320


@dataclass(frozen=True, slots=True)
class Shown:
    """One side of an example. `thumbnail` is a JPEG of our own making; `unreadable` says that there should be one."""

    text: str
    ocr: str
    thumbnail: bytes | None
    unreadable: bool


@dataclass(frozen=True, slots=True)
class Reply:
    """What one system said of an example. `right` is None without a truth."""

    answer: str
    confidence: float | None
    right: bool | None
    passage: str


@dataclass(frozen=True, slots=True)
class Disagreement:
    """A row that went the same way on `seeds` of the seeds. The replies are those of `seed`."""

    id: str
    truth: str | None
    seed: str
    seeds: int
    claim: Shown
    document: Shown
    first: Reply
    second: Reply


class Disagreements:
    """Images come only from `rows`, the table that the user named, and never from a prediction file."""

    def __init__(self, systems: Sequence[System], matched: Matched, rows: Sequence[Row]) -> None:
        self._systems = {system.title: system for system in systems}
        self._matched = matched
        self._pairs = {row.pair.id: row.pair for row in rows}
        self._fetcher = Fetcher()
        self._thumbnails: dict[str | bytes, bytes | None] = {}

    def table(self, comparison: Comparison) -> Table:
        rows = []
        for seed, files in zip(comparison.seeds, self._files(comparison), strict=True):
            first, second = (self._matched.answers[file] for file in files)
            for index in np.flatnonzero(first != second).tolist():
                texts = seed.seed, self._matched.ids[index], self._truth(index) or "", first[index], second[index]
                rows.append([words(str(text)) for text in texts])
        return Table(comparison.key, "Every disagreement.", ["seed", "id", "truth", "A", "B"], rows)

    def examples(self, comparison: Comparison) -> list[Disagreement]:
        """As many that B alone has right as that A alone has, chosen by how many seeds they hold on."""
        seeds, matched = self._files(comparison), self._matched
        if matched.graded:
            first, second = (np.array([matched.graded[files[side]].right for files in seeds]) for side in (0, 1))
            ways = [second & ~first, first & ~second]  # each [seeds, rows]
        else:
            ways = [np.array([matched.answers[a] != matched.answers[b] for a, b in seeds])]
        # Ties are broken at random, since the top of a table is often all of one class.
        order = np.random.default_rng(0).permutation(len(matched.ids))
        return [
            self._example(comparison, row, seed=int(way[:, row].argmax()), seeds=int(way[:, row].sum()))
            for way in ways
            for row in order[np.argsort(-way.sum(axis=0)[order], kind="stable")][: 2 * EXAMPLES_EACH_WAY // len(ways)]
            if way[:, row].any()
        ]

    def _files(self, comparison: Comparison) -> list[tuple[Predictions, Predictions]]:
        first, second = self._systems[comparison.first], self._systems[comparison.second]
        return [(first.seeds[seed.first_seed], second.seeds[seed.second_seed]) for seed in comparison.seeds]

    def _truth(self, row: int) -> str | None:
        graded = next(iter(self._matched.graded.values()), None)
        return str(graded.truths[row]) if graded else None

    def _example(self, comparison: Comparison, row: int, seed: int, seeds: int) -> Disagreement:
        id = self._matched.ids[row]
        first, second = self._files(comparison)[seed]
        pair = self._pairs.get(id, Pair())
        a, b = first.by_id[id], second.by_id[id]
        return Disagreement(
            id=id,
            truth=self._truth(row),
            seed=comparison.seeds[seed].seed,
            seeds=seeds,
            claim=self._side(
                pair.claim or b.claim or a.claim, b.claim_ocr or a.claim_ocr or pair.claim_ocr, pair.claim_image
            ),
            document=self._side(
                pair.document or b.document or a.document,
                b.document_ocr or a.document_ocr or pair.document_ocr,
                pair.document_image,
            ),
            first=self._reply(first, row),
            second=self._reply(second, row),
        )

    def _reply(self, file: Predictions, row: int) -> Reply:
        graded = self._matched.graded.get(file)
        return Reply(
            answer=str(self._matched.answers[file][row]),
            confidence=None if not graded or np.isnan(graded.confidence[row]) else float(graded.confidence[row]),
            right=bool(graded.right[row]) if graded else None,
            passage=file.by_id[self._matched.ids[row]].passage,
        )

    def _side(self, text: str, ocr: str | None, image: str | bytes | None) -> Shown:
        if image is not None and image not in self._thumbnails:
            self._thumbnails[image] = self._thumbnail(image)
        thumbnail = None if image is None else self._thumbnails[image]
        return Shown(excerpt(text), excerpt((ocr or "").strip()), thumbnail, image is not None and thumbnail is None)

    def _thumbnail(self, image: str | bytes) -> bytes | None:
        """Pixels alone, encoded afresh: neither a file that is no image nor a photo's metadata can reach the report."""
        try:
            picture = images.decode(image if isinstance(image, bytes) else self._fetcher.get(image))
        except MultiCheckError:
            return None
        picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
        encoded = io.BytesIO()
        picture.save(encoded, "JPEG", quality=80)
        return encoded.getvalue()
