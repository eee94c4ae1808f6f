"""The values that every layer shares: labels, pairs and verdicts."""

import re
from dataclasses import dataclass
from enum import StrEnum
from os import PathLike, fspath
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer


class Stance(StrEnum):
    """The text half of a label. As the truth of a row it is a partial label, silent on the images."""

    SUPPORT = "Support"
    INSUFFICIENT = "Insufficient"
    REFUTE = "Refute"


class Label(StrEnum):
    """The five verdicts, in the order of every model's logits."""

    SUPPORT_MULTIMODAL = "Support_Multimodal"
    SUPPORT_TEXT = "Support_Text"
    INSUFFICIENT_MULTIMODAL = "Insufficient_Multimodal"
    INSUFFICIENT_TEXT = "Insufficient_Text"
    REFUTE = "Refute"


Truth = Label | Stance


def stance_of(truth: Truth) -> Stance:
    return Stance(truth.partition("_")[0])


def covers(truth: Truth) -> list[bool]:
    """For each of the five labels, whether it agrees with this full or partial label."""
    return [truth in (label, stance_of(label)) for label in Label]


_SURROGATE = re.compile("[\ud800-\udfff]")


def _encodable(value: object) -> object:
    # A lone surrogate crashes tokenizers and JSON. One character replaces one, so offsets hold.
    return _SURROGATE.sub("\ufffd", value) if isinstance(value, str) and not value.isascii() else value


def _location(value: object) -> object:
    if isinstance(value, PathLike):
        return fspath(value)
    return (value.strip() or None) if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_encodable)]
Content = Annotated[str | bytes | None, BeforeValidator(_location)]


class Pair(BaseModel):
    """A claim and the evidence to judge it by.

    An image or a source is its bytes, a path, a URL or a storage URI. `source` is a web page or a PDF that fills the
    document. OCR runs on an image whose OCR field is None; any other value is used as it is, even an empty one.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    id: Text | None = None
    claim: Text = ""
    document: Text = ""
    claim_image: Content = Field(default=None, repr=False)
    document_image: Content = Field(default=None, repr=False)
    claim_ocr: Text | None = None
    document_ocr: Text | None = None
    source: Content = Field(default=None, repr=False)

    @property
    def has_claim(self) -> bool:
        return bool(self.claim.strip() or self.claim_image or (self.claim_ocr or "").strip())


@dataclass(frozen=True, slots=True)
class Side:
    """One half of a pair with nothing left to fetch or read. `image` is the bytes of a file that decodes."""

    text: str
    image: bytes | None = None
    ocr: str = ""


@dataclass(frozen=True, slots=True)
class LoadedPair:
    """What a model takes, in training and in serving. `warnings` say what was lost on the way here."""

    id: str
    claim: Side
    document: Side
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Example:
    """A loaded pair to learn from."""

    pair: LoadedPair
    truth: Truth


class Passage(BaseModel):
    """Evidence that a verdict rests on: `text` is `[start:end]` of the field that `source` names."""

    source: Literal["document", "document_ocr"]
    start: int
    end: int
    text: str
    score: float


class Verdict(BaseModel):
    """How the evidence bears on the claim. A pair that could not be judged has only `id` and `error`."""

    id: str
    label: Label | None = None
    confidence: float | None = None
    needs_review: bool = True
    probabilities: dict[Label, float] = {}
    passages: list[Passage] = []
    image_similarity: float | None = None
    claim_ocr: str = ""
    document_ocr: str = ""
    warnings: list[str] = []
    model: str = ""
    error: str | None = None

    @model_serializer(mode="wrap")
    def _verdict_or_error(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # No return type: pydantic would publish it as the schema, in place of the fields.
        fields = serialize(self)
        if self.error is not None:
            return {"id": self.id, "error": self.error}
        fields.pop("error", None)
        return fields
