"""How good a set of verdicts is. Training, `evaluate` and reports all score with this module."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from multicheck.errors import MultiCheckError
from multicheck.schema import Label, Stance, Truth, stance_of

UNJUDGED = "unjudged"
CALIBRATION_BINS = 10

_LABELS = tuple(label.value for label in Label)
_STANCES = tuple(stance.value for stance in Stance)
CLASSES = tuple(dict.fromkeys(_LABELS + _STANCES))
_STANCE_OF = {label: stance_of(label) for label in Label}


class Answer(Protocol):
    """What scoring needs of a verdict, or of a row in somebody's prediction file."""

    @property
    def label(self) -> Truth | None: ...
    @property
    def probabilities(self) -> Mapping[Label, float]: ...
    @property
    def needs_review(self) -> bool: ...


class ClassScores(BaseModel):
    """A score that would be 0/0 is 0. `support` is the number of rows whose truth is this class."""

    model_config = ConfigDict(frozen=True)

    precision: float
    recall: float
    f1: float
    support: int


class Scores(BaseModel):
    """`ece` is None without probabilities, and `unflagged_accuracy` when every row is flagged for review."""

    model_config = ConfigDict(frozen=True)

    rows: int
    unjudged: int
    accuracy: float
    weighted_f1: float
    macro_f1: float
    per_class: dict[str, ClassScores]
    ece: float | None
    review_rate: float
    unflagged_accuracy: float | None
    confusion: dict[str, dict[str, int]]  # truth -> answer -> rows

    def flat(self) -> dict[str, float]:
        """Every score that has a value, under a name that MLflow accepts."""
        overall = self.model_dump(exclude={"per_class", "confusion"}, exclude_none=True)
        by_class = {
            f"{measure}_{name}": value
            for name, scores in self.per_class.items()
            for measure, value in scores.model_dump(exclude={"support"}).items()
        }
        return {name: float(value) for name, value in (overall | by_class).items()}


@dataclass(frozen=True, slots=True)
class Bin:
    """The rows in one band of confidence: a point of a reliability diagram."""

    rows: int
    confidence: float
    accuracy: float


@dataclass(frozen=True, slots=True)
class Graded:
    """Truths and answers in the same classes, one element a row. `confidence` is NaN where none was given."""

    classes: tuple[str, ...]
    truths: NDArray[np.str_]
    answers: NDArray[np.str_]
    confidence: NDArray[np.float64]
    flagged: NDArray[np.bool_]

    @property
    def right(self) -> NDArray[np.bool_]:
        return np.equal(self.truths, self.answers)

    def reliability(self) -> list[Bin]:
        """The equal-width bands of confidence that hold any row."""
        given = ~np.isnan(self.confidence)
        confidence, right = self.confidence[given], self.right[given]
        band = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
        members = [band == index for index in np.unique(band)]
        return [Bin(int(rows.sum()), float(confidence[rows].mean()), float(right[rows].mean())) for rows in members]

    def scores(self) -> Scores:
        # Counted here because every trial scores, and scikit-learn takes most of a second to import.
        is_true, is_said = (np.equal.outer(column, np.array(self.classes)) for column in (self.truths, self.answers))
        hits, support, said = (is_true & is_said).sum(0), is_true.sum(0), is_said.sum(0)
        precision, recall, f1 = (hits / np.where(rows, rows, 1) for rows in (said, support, (said + support) / 2))
        occurs = said + support > 0
        unjudged = int(np.sum(self.answers == UNJUDGED))
        counts = Counter(zip(self.truths.tolist(), self.answers.tolist(), strict=True))
        columns = (*self.classes, UNJUDGED) if unjudged else self.classes
        return Scores(
            rows=len(self.truths),
            unjudged=unjudged,
            accuracy=self.right.mean(),
            weighted_f1=np.average(f1, weights=support),
            macro_f1=f1[occurs].mean(),
            per_class={
                name: ClassScores(precision=precision[i], recall=recall[i], f1=f1[i], support=support[i])
                for i, name in enumerate(self.classes)
            },
            ece=_calibration_error(self.reliability()),
            review_rate=self.flagged.mean(),
            unflagged_accuracy=None if self.flagged.all() else self.right[~self.flagged].mean(),
            confusion={truth: {answer: counts[truth, answer] for answer in columns} for truth in self.classes},
        )


def score(truths: Sequence[Truth], verdicts: Sequence[Answer]) -> Scores:
    """Score verdicts against their truths, row for row. A row that was not judged counts as wrong."""
    return grade(truths, verdicts).scores()


def grade(truths: Sequence[Truth], verdicts: Sequence[Answer]) -> Graded:
    """Put each verdict in the terms of its truth: a label for a label, and a stance for a partial label."""
    if not truths:
        raise MultiCheckError("There are no rows to score.")
    # Refute is both a label and a stance, so the other rows decide which it is.
    partial = {truth for truth in set(truths) if is_partial(truth)}
    by_stance = set(_STANCES) if set(truths) <= set(_STANCES) else partial
    classes = _STANCES if Stance.REFUTE in by_stance else CLASSES if partial else _LABELS
    answers, confidence = zip(
        *(answer_of(verdict, by_stance=truth in by_stance) for truth, verdict in zip(truths, verdicts, strict=True)),
        strict=True,
    )
    flagged = [verdict.needs_review or verdict.label is None for verdict in verdicts]
    return Graded(classes, _names(truths), _names(answers), np.array(confidence, dtype=float), np.array(flagged))


def is_partial(label: Truth | None) -> bool:
    return label in (Stance.SUPPORT, Stance.INSUFFICIENT)


def answer_of(verdict: Answer, *, by_stance: bool) -> tuple[str, float | None]:
    """The class that a verdict names, and its probability. A stance's is the sum over the image half."""
    if verdict.label is None:
        return UNJUDGED, None
    if not verdict.probabilities:
        return stance_of(verdict.label) if by_stance else verdict.label, None
    if not by_stance:
        return verdict.label, verdict.probabilities.get(Label(verdict.label))
    # The label's own stance comes first, so that it wins a tie.
    summed = dict.fromkeys([stance_of(verdict.label), *Stance], 0.0)
    for label, probability in verdict.probabilities.items():
        summed[_STANCE_OF[label]] += probability
    return max(summed.items(), key=lambda item: item[1])


def _names(classes: Sequence[str]) -> NDArray[np.str_]:
    return np.array([str(name) for name in classes])


def _calibration_error(bins: Sequence[Bin]) -> float | None:
    if not bins:
        return None
    gaps = [abs(band.accuracy - band.confidence) for band in bins]
    return float(np.average(gaps, weights=[band.rows for band in bins]))
