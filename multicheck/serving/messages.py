"""What the API takes and gives, besides verdicts and problems."""

import base64
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, PlainValidator

from multicheck import limits
from multicheck.errors import MultiCheckError
from multicheck.ocr import OcrSettings
from multicheck.schema import Label, Pair, Text, Verdict

_URL_STARTS = ("http://", "https://", "data:")


def _content(value: object) -> str | bytes | None:
    """Bytes for an upload or base64, and the text of a URL. Nothing else passes, so no path reaches the fetcher."""
    if value is None or isinstance(value, bytes):
        return value
    if not isinstance(value, str):
        raise ValueError("Input should be a string")
    text = value.strip()
    if text[:8].lower().startswith(_URL_STARTS):
        return text
    try:
        return base64.b64decode("".join(text.split()), altchars="-_", validate=True) or None
    except ValueError:
        raise ValueError(
            "Give an upload, base64, a data: URI or an http(s) URL. Files on the server are not read"
        ) from None


Content = Annotated[str | bytes | None, PlainValidator(_content, json_schema_input_type=str | None)]
FILE_FIELDS = ("claim_image", "document_image", "source", "image")

_FORMS = "An upload, base64, a `data:` URI or an http(s) URL."
_OCR = "The text in the image, used as given. Left out, null or a blank form box: OCR reads it."


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class PairRequest(Request):
    """A claim (text, an image or both), and the evidence to judge it by."""

    id: Annotated[Text, Field(max_length=1000)] | Annotated[int, Field(strict=True)] | None = Field(
        None, description="Returned with the verdict. Left out, it is the pair's position, from 0."
    )
    claim: Text | None = Field(None, description="What is claimed.")
    document: Text | None = Field(None, description=f"The evidence, of up to {limits.TEXT_CHARACTERS:,} characters.")
    claim_image: Content = Field(None, description=_FORMS)
    document_image: Content = Field(None, description=_FORMS)
    claim_ocr: Text | None = Field(None, description=_OCR)
    document_ocr: Text | None = Field(None, description=_OCR)
    source: Content = Field(None, description=f"A web page or a PDF that fills the document and its image. {_FORMS}")

    def pair(self, position: int = 0) -> Pair:
        if self.document is None and self.document_image is None and self.source is None and not self.document_ocr:
            raise MultiCheckError("There is no evidence. Give a document, a document_image or a source.", "document")
        name = str(position if self.id is None else self.id)
        return Pair(**{**dict(self), "id": name, "claim": self.claim or "", "document": self.document or ""})


class BatchRequest(Request):
    """Each pair is checked by itself later, so that a bad one does not fail its neighbours."""

    pairs: list[object] = Field(max_length=limits.BATCH_PAIRS)


class OcrRequest(Request):
    image: Content = Field(description=_FORMS)


class SourceRequest(Request):
    source: Content = Field(description=f"A web page or a PDF. {_FORMS}")


class Verdicts(BaseModel):
    verdicts: list[Verdict] = Field(description="In the order of the pairs. One that failed has `id` and `error`.")


class ImageText(BaseModel):
    text: str
    engine: str


class Evidence(BaseModel):
    """What `source` would put in a pair. Passages' offsets refer to this `document`."""

    document: str
    document_image: str | None = Field(description="The page's lead image, as a `data:` URI.")
    warnings: list[str]


class ModelCard(BaseModel):
    """The model that answers."""

    model: str = Field(description="The name that its verdicts carry.")
    fingerprint: str = Field(description="A hash of its content: the same wherever the same model is loaded.")
    architecture: str
    ocr: OcrSettings
    labels: list[Label] = list(Label)


class Health(BaseModel):
    status: str = "ok"
