"""The shortcut audit: how well labels can be guessed without comparing claim and document, and what splits share."""

import os
import random
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from multicheck.analysis.metrics import CLASSES, is_partial
from multicheck.data.fetch import Fetcher, is_path, is_url
from multicheck.data.splits import linked_groups
from multicheck.data.tables import Row
from multicheck.data.web import host_of
from multicheck.schema import Pair, Truth, stance_of

SAMPLE_ROWS = 5000
FEWEST_ROWS = 50
CHARACTERS_READ = 1000
FOLDS = 5
_FEWEST_OF_A_CLASS = 10  # for the class to be called given away
_HASHED_FEATURES = 2**16


class Probe(BaseModel):
    """How well a small classifier guesses labels from one `clue`. `gives_away` are the classes that it finds easily."""

    model_config = ConfigDict(frozen=True)

    clue: str
    weighted_f1: float
    per_class: dict[str, float]
    gives_away: list[str]
    shortcut: bool


class Overlap(BaseModel):
    """How many of a split's `rows` have a claim, a document, both together, or an image that `earlier` has too."""

    model_config = ConfigDict(frozen=True)

    split: str
    earlier: str
    rows: int
    claims: int
    documents: int
    pairs: int
    images: int


class Audit(BaseModel):
    """`probes` ran on `sampled` rows of `split`. `chance` is the weighted F1 of guessing with no clue at all."""

    model_config = ConfigDict(frozen=True)

    split: str
    sampled: int
    chance: float | None = None
    probes: list[Probe] = []
    overlaps: list[Overlap] = []
    caveat: str | None = None

    def lines(self) -> list[str]:
        """The audit as text for a terminal."""
        lines = []
        if self.probes:
            lines.append(f"Guessing the label from one clue, on {self.sampled:,} rows of {self.split} (weighted F1):")
            lines.append(f"  {'no clue':<20}{self.chance:.2f}")
            lines += [f"  {probe.clue:<20}{probe.weighted_f1:.2f}  {remark(probe)}".rstrip() for probe in self.probes]
        if self.caveat:
            lines.append(self.caveat)
        return lines + [
            f"Of {shared.rows:,} rows of {shared.split}, {shared.pairs:,} repeat a pair of {shared.earlier}, "
            f"{shared.claims:,} a claim, {shared.documents:,} a document and {shared.images:,} an image."
            for shared in self.overlaps
        ]


def remark(probe: Probe) -> str:
    given = ", ".join(f"{name} (F1 {probe.per_class[name]:.2f})" for name in probe.gives_away)
    return f"shortcut: gives away {given}" if given else "shortcut" if probe.shortcut else ""


def audit(splits: Mapping[str, Iterable[Row]]) -> Audit:
    """Look for shortcuts in a sample of the first split, and for repeats between all of them. Nothing is fetched."""
    first, *_ = splits
    sample = _Sample()
    keys: dict[str, NDArray[np.int64]] = {}
    for name, rows in splits.items():
        hashes = array("q")
        for row in rows:
            hashes.extend(_keys(row.pair))
            if name == first and row.truth is not None:
                sample.offer(row.pair, row.truth)
        keys[name] = np.array(hashes, dtype=np.int64).reshape(-1, 5)
    names = list(splits)
    overlaps = [_overlap(name, earlier, keys) for index, name in enumerate(names) for earlier in names[:index]]
    return _shortcuts(first, sample.kept).model_copy(update={"overlaps": overlaps})


@dataclass(frozen=True, slots=True)
class _Clues:
    """The little of a row that the probes see, so that a sample of huge documents stays small."""

    truth: Truth
    claim: str
    document: str
    lengths: tuple[int, ...]
    images: tuple[str | None, str | None]

    @classmethod
    def of(cls, pair: Pair, truth: Truth) -> "_Clues":
        texts = pair.claim, pair.document, pair.claim_ocr or "", pair.document_ocr or ""
        return cls(
            truth=truth,
            claim=pair.claim[:CHARACTERS_READ],
            document=pair.document[:CHARACTERS_READ],
            lengths=tuple(len(text) for text in texts),
            images=(_location(pair.claim_image), _location(pair.document_image)),
        )


class _Sample:
    """A uniform sample of a stream (a reservoir): tables are often sorted by label, so their start will not do."""

    def __init__(self) -> None:
        self.kept: list[_Clues] = []
        self._seen = 0
        self._random = random.Random(0)

    def offer(self, pair: Pair, truth: Truth) -> None:
        self._seen += 1
        if len(self.kept) < SAMPLE_ROWS:
            self.kept.append(_Clues.of(pair, truth))
        elif (slot := self._random.randrange(self._seen)) < SAMPLE_ROWS:
            self.kept[slot] = _Clues.of(pair, truth)


def _location(image: str | bytes | None) -> str | None:
    """None for no image, and blank for one that is in the table itself."""
    return "" if isinstance(image, bytes) or (image and image.startswith("data:")) else image


def _hosts(row: _Clues) -> list[str]:
    return [f"{side} {host_of(url)}" for side, url in enumerate(row.images) if url and is_url(url)]


def _availability(location: str | None, fetcher: Fetcher) -> int:
    """0 for no image, 1 for a file that is not there or a link that `data fetch` has not saved, and otherwise 2."""
    if location is None:
        return 0
    if is_url(location):
        return 1 + fetcher.is_saved(location)
    return 1 + (not location or not is_path(location) or os.access(location, os.R_OK))


def _key(text: str) -> int:
    """0 for a blank, which repeats nothing."""
    text = text.strip().casefold()
    return hash(text) if text else 0


def _keys(pair: Pair) -> tuple[int, ...]:
    claim, document = _key(pair.claim), _key(pair.document)
    images = (0 if image is None else hash(image) for image in (pair.claim_image, pair.document_image))
    return claim, document, hash((claim, document)) if claim and document else 0, *images


def _overlap(split: str, earlier: str, keys: Mapping[str, NDArray[np.int64]]) -> Overlap:
    def repeats(*columns: int) -> int:
        ours, theirs = keys[split][:, columns], keys[earlier][:, columns]
        return int(np.isin(ours, theirs[theirs != 0]).any(axis=1).sum())

    return Overlap(
        split=split,
        earlier=earlier,
        rows=len(keys[split]),
        claims=repeats(0),
        documents=repeats(1),
        pairs=repeats(2),
        images=repeats(3, 4),
    )


def _groups(sample: Sequence[_Clues]) -> NDArray[np.int32]:
    """Rows joined by a claim or a document, however indirectly, form a group that no fold may cut."""
    keys = ([(side, key) for side, key in enumerate(map(_key, (row.claim, row.document))) if key] for row in sample)
    groups = np.zeros(len(sample), dtype=np.int32)
    for number, rows in enumerate(linked_groups(keys)):
        groups[rows] = number
    return groups


def _shortcuts(split: str, sample: Sequence[_Clues]) -> Audit:
    def unmeasured(reason: str) -> Audit:
        return Audit(split=split, sampled=len(sample), caveat=f"Shortcuts were not measured: {split} {reason}.")

    if len(sample) < FEWEST_ROWS:
        return unmeasured(f"has {len(sample)} labelled rows, and {FEWEST_ROWS} are needed")
    by_stance = any(is_partial(row.truth) for row in sample)
    truths = np.array([str(stance_of(row.truth) if by_stance else row.truth) for row in sample])
    if len(set(truths)) == 1:
        return unmeasured("has only one label")
    groups = _groups(sample)
    sizes = np.bincount(groups)
    if len(sizes) < FOLDS:
        return unmeasured("has no rows to hold out, because they all share claims or documents")

    probes = [_probe(clue, truths, guesses) for clue, guesses in _guess(sample, truths, groups).items()]
    caveat = "Most rows are joined by shared claims or documents, so these scores understate any shortcut."
    return Audit(
        split=split,
        sampled=len(sample),
        chance=_chance(truths),
        probes=probes,
        caveat=caveat if sizes.max() > len(sample) / 2 else None,
    )


def _guess(
    sample: Sequence[_Clues], truths: NDArray[np.str_], groups: NDArray[np.int32]
) -> dict[str, NDArray[np.str_]]:
    """For each clue, every row's label as guessed by a classifier that saw nothing of the row's group."""
    # Punctuation counts as words, because much of a source's style is in it. Hashing learns nothing from held-out rows.
    words = HashingVectorizer(
        token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), n_features=_HASHED_FEATURES, alternate_sign=False, norm=None
    )
    reader = make_pipeline(TfidfTransformer(sublinear_tf=True), RidgeClassifier())
    tree = DecisionTreeClassifier(max_depth=5, min_samples_leaf=5, random_state=0)
    fetcher = Fetcher()
    probes = {
        "the claim alone": (reader, words.transform(row.claim for row in sample)),
        "the document alone": (reader, words.transform(row.document for row in sample)),
        "lengths": (tree, [row.lengths for row in sample]),
        "missing images": (tree, [[_availability(image, fetcher) for image in row.images] for row in sample]),
    }
    if any(map(_hosts, sample)):
        hosts = FeatureHasher(_HASHED_FEATURES, input_type="string").transform(map(_hosts, sample))
        probes["image links' hosts"] = (RidgeClassifier(), hosts)
    folds = GroupKFold(FOLDS, shuffle=True, random_state=0)
    return {
        clue: cross_val_predict(classifier, features, truths, groups=groups, cv=folds)
        for clue, (classifier, features) in probes.items()
    }


def _always(share: float) -> float:
    """The F1 of a class with this share of the rows, when it is the answer to all of them."""
    return 2 * share / (1 + share)


def _chance(truths: NDArray[np.str_]) -> float:
    """The better of guessing in proportion to the labels and always naming the commonest."""
    shares = np.unique(truths, return_counts=True)[1] / len(truths)
    return float(max(np.square(shares).sum(), shares.max() * _always(shares.max())))


def _probe(clue: str, truths: NDArray[np.str_], guesses: NDArray[np.str_]) -> Probe:
    counts = Counter(truths.tolist())
    classes = [name for name in CLASSES if name in counts]
    per_class = dict(zip(classes, f1_score(truths, guesses, labels=classes, average=None).tolist(), strict=True))
    weighted_f1 = f1_score(truths, guesses, average="weighted")
    gives_away = [
        name
        for name, f1 in per_class.items()
        if counts[name] >= _FEWEST_OF_A_CLASS and f1 > (1 + _always(counts[name] / len(truths))) / 2
    ]
    margin = max(0.1, 1.5 / np.sqrt(len(truths)))  # on few rows, three standard errors of a score near 0.5
    shortcut = bool(gives_away) or weighted_f1 > _chance(truths) + margin
    return Probe(clue=clue, weighted_f1=weighted_f1, per_class=per_class, gives_away=gives_away, shortcut=shortcut)
