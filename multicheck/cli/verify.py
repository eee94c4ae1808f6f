"""`multicheck verify`: one pair, in words or as JSON."""

from typing import Annotated

import typer

from multicheck.cli.options import Json, Model
from multicheck.errors import MultiCheckError
from multicheck.schema import Label, Pair, Verdict

Image = Annotated[str | None, typer.Option(metavar="I", help="A path, a URL or a storage URI.")]
OcrText = Annotated[str | None, typer.Option(metavar="TEXT", help="The text in that image. Left out, OCR reads it.")]

_MEANINGS = {
    Label.SUPPORT_MULTIMODAL: "The evidence supports the claim, and the images are alike.",
    Label.SUPPORT_TEXT: "The text of the evidence supports the claim.",
    Label.INSUFFICIENT_MULTIMODAL: "The evidence neither supports nor refutes the claim, though the images are alike.",
    Label.INSUFFICIENT_TEXT: "The evidence neither supports nor refutes the claim.",
    Label.REFUTE: "The evidence contradicts the claim.",
}


def verify(
    claim: Annotated[str, typer.Option(metavar="TEXT", help="May be left out if --claim-image shows it.")] = "",
    document: Annotated[str | None, typer.Option(metavar="TEXT", help="The evidence.")] = None,
    claim_image: Image = None,
    document_image: Image = None,
    source: Annotated[str | None, typer.Option(metavar="URL|FILE", help="A web page or PDF as the evidence.")] = None,
    claim_ocr: OcrText = None,
    document_ocr: OcrText = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Judge one claim against its evidence."""
    if not (claim.strip() or claim_image or claim_ocr):
        raise MultiCheckError("There is no claim. Give --claim or --claim-image.")
    if document is None and not (source or document_image or document_ocr):
        raise MultiCheckError("There is no evidence. Give --document, --source or --document-image.")
    pair = Pair(
        claim=claim,
        document=document or "",
        claim_image=claim_image,
        document_image=document_image,
        claim_ocr=claim_ocr,
        document_ocr=document_ocr,
        source=source,
    )
    from multicheck.verifier import Verifier

    [verdict] = Verifier.load(model).verify([pair])
    if as_json:
        print(verdict.model_dump_json(indent=2))
    if verdict.error:
        raise MultiCheckError(verdict.error)
    if not as_json:
        print(describe(verdict))


def describe(verdict: Verdict) -> str:
    assert verdict.label is not None
    review = ", needs review" if verdict.needs_review else ""
    lines = [f"{verdict.label} ({verdict.confidence:.0%}{review})", _MEANINGS[verdict.label], ""]
    lines += [f"  {probability:6.1%}  {label}" for label, probability in verdict.probabilities.items()]
    details = [(f"{passage.source} {passage.start}-{passage.end}", passage.text) for passage in verdict.passages]
    details += [("image similarity", f"{verdict.image_similarity:.2f}")] if verdict.image_similarity is not None else []
    details += [("claim_ocr", verdict.claim_ocr), ("document_ocr", verdict.document_ocr)]
    details += [("warning", warning) for warning in verdict.warnings] + [("model", verdict.model)]
    return "\n".join([*lines, "", *(f"{name}: {_one_line(text)}" for name, text in details if text.strip())])


def _one_line(text: str) -> str:
    """Evidence comes from strangers, so none of its control characters may reach the terminal."""
    return "".join(character for character in " ".join(text.split()) if character.isprintable())
