"""What people call our columns and labels, and how they tell us of other names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from multicheck.errors import MultiCheckError, suggest
from multicheck.schema import Label, Stance, Truth

IGNORE = "ignore"
INDEX = "index"  # the row labels that pandas writes. They serve as ids where they can, and nothing depends on them

_COLUMN_SYNONYMS = {
    "id": "uid pair_id",
    "claim": "claims claim_text statement hypothesis",
    "document": "documents doc document_text doc_text evidence evidence_text premise article",
    "claim_image": "claim_img claim_image_url claim_image_path",
    "document_image": "document_img doc_image doc_img evidence_image document_image_url document_image_path",
    "claim_ocr": "claim_image_ocr",
    "document_ocr": "doc_ocr evidence_ocr document_image_ocr",
    "source": "",
    "label": "labels category gold_label class verdict stance truth",
}
_LABEL_SYNONYMS: dict[Truth, str] = {
    Label.SUPPORT_MULTIMODAL: "",
    Label.SUPPORT_TEXT: "",
    Label.INSUFFICIENT_MULTIMODAL: "",
    Label.INSUFFICIENT_TEXT: "",
    Label.REFUTE: "refutes refuted contradiction contradicts",
    Stance.SUPPORT: "supports supported entailment entails",
    Stance.INSUFFICIENT: "nei not_enough_info not_enough_information not_enough_evidence neutral",
}


def bare(name: str) -> str:
    """A name less its case, spacing and punctuation. A sign stays, since -1 and 1 are different labels."""
    plain = unicodedata.normalize("NFKC", name).casefold().strip()
    if re.fullmatch(r"[-+]?[\d.]+", plain):
        return plain.removesuffix(".0")
    return "".join(letter for letter in plain if unicodedata.category(letter)[0] not in "PZC") or plain


_COLUMNS = {bare(name): ours for ours, names in _COLUMN_SYNONYMS.items() for name in [ours, *names.split()]}
_LABELS = {bare(name): ours for ours, names in _LABEL_SYNONYMS.items() for name in [ours, *names.split()]}
_INDEXES = {bare("Unnamed: 0"), bare("__index_level_0__")}


@lru_cache(maxsize=256)
def parse_truth(text: str) -> Truth:
    """A label in any of its usual spellings."""
    if (truth := _LABELS.get(bare(text))) is None:
        allowed = ", ".join(_LABEL_SYNONYMS)
        raise MultiCheckError(f"{text[:60]!r} is not one of {allowed}. Map it with --label THEIRS=OURS.")
    return truth


@dataclass(frozen=True)
class Mapping:
    """A user's own column names and label values, each with ours. They win over the usual synonyms."""

    columns: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for ours in self.columns.values():
            if bare(ours) not in (*_COLUMNS, IGNORE):
                raise MultiCheckError(f"A table has no column {ours!r}. {suggest(ours, [*_COLUMN_SYNONYMS, IGNORE])}")
        for ours in self.labels.values():
            if bare(ours) not in _LABELS:
                raise MultiCheckError(f"There is no label {ours!r}. {suggest(ours, map(str, _LABEL_SYNONYMS))}")

    @classmethod
    def parse(cls, columns: Iterable[str] | None = None, labels: Iterable[str] | None = None) -> "Mapping":
        """From the THEIRS=OURS values of --column and --label."""
        return cls(_assignments("--column", columns or ()), _assignments("--label", labels or ()))

    def truth(self, text: str) -> Truth:
        mapped = (ours for theirs, ours in self.labels.items() if bare(theirs) == bare(text))
        return parse_truth(next(mapped, text))

    def count_known(self, names: Sequence[str]) -> int:
        """How many of our columns these names stand for."""
        return len(
            {self._mapped(name, names) or _COLUMNS.get(bare(name)) for name in names if len(name) < 200} - {None}
        )

    def meanings(self, header: Sequence[str]) -> list[str | None]:
        """For each name in a header: one of our columns, INDEX, IGNORE, or None if it is unknown."""
        mapped = [self._mapped(name, header) for name in header]
        usual = [_COLUMNS.get(bare(name)) for name in header]
        meanings = [given or (None if ours in mapped else ours) for given, ours in zip(mapped, usual, strict=True)]
        for position, name in enumerate(header):
            if meanings[position] is None and (bare(name) in _INDEXES or (position == 0 and not name.strip())):
                meanings[position] = IGNORE if INDEX in meanings else INDEX
        return meanings

    def given(self, name: str, header: Sequence[str]) -> str | None:
        """What the user has called this column, in their own spelling."""
        # An exact spelling means that column alone, so that one of `Label` and `label` can be set aside.
        twins = (ours for theirs, ours in self.columns.items() if theirs not in header and bare(theirs) == bare(name))
        return self.columns.get(name) or next(twins, None)

    def _mapped(self, name: str, header: Sequence[str]) -> str | None:
        ours = self.given(name, header)
        return None if ours is None else _COLUMNS.get(bare(ours), IGNORE)


def _assignments(option: str, texts: Iterable[str]) -> dict[str, str]:
    assignments: dict[str, str] = {}
    for text in texts:
        theirs, equals, ours = (part.strip() for part in text.rpartition("="))
        if not (equals and ours):
            raise MultiCheckError(f"{option} takes THEIRS=OURS, not {text!r}.")
        if assignments.setdefault(theirs, ours) != ours:
            raise MultiCheckError(f"{option} gives {theirs!r} two meanings.")
    return assignments
