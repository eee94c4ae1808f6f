"""What a verdict of the default model rests on, and why a person should look at it.

`stances` is [K, 2]: for each passage, the prior's log-odds that it supports the claim and that it refutes it.
"""

from torch import Tensor

from multicheck.model.debunks import Doubt
from multicheck.model.language import is_foreign
from multicheck.model.passages import Span
from multicheck.model.selection import CLAIM_CHARACTERS, Evidence, Selected, Source, claim_of
from multicheck.ocr.quality import legible
from multicheck.schema import Label, LoadedPair, Passage

DISAGREEMENT = 2.0  # log-odds from which a passage on the other side is a reason for review

_SUPPORT = (Label.SUPPORT_MULTIMODAL, Label.SUPPORT_TEXT)


def passages_used(pair: LoadedPair, evidence: Evidence, stances: Tensor, label: Label | None) -> list[Passage]:
    """The passages that were read, the one that decided first, and any that denies it. A score is its similarity."""
    passages = list(evidence.passages)
    decider = _decider(evidence, stances, label)
    passages.sort(key=lambda passage: passage is not decider)
    scores = {(passage.source, passage.span): passage.similarity for passage in passages}
    if decider and decider.denial and stances[evidence.passages.index(decider), 0] > 0:
        scores.setdefault(decider.denial, decider.similarity)
    return [_quote(pair, source, span, score) for (source, span), score in scores.items()]


def reasons_for_review(pair: LoadedPair, evidence: Evidence, stances: Tensor, label: Label | None) -> list[str]:
    return [*_about_the_input(pair, evidence), *_about_the_passages(evidence, stances, label)]


def _about_the_input(pair: LoadedPair, evidence: Evidence) -> list[str]:
    reasons = []
    if not evidence.claim:
        reasons.append("The claim has no text, and none was read in its image.")
    elif not pair.claim.text.strip() and not legible(evidence.claim):
        reasons.append("The claim was taken from its image, where the text was hard to read.")
    if evidence.illegible:
        reasons.append("The document's only text is in its image, and was too hard to read to be used.")
    if len(claim_of(pair)) > CLAIM_CHARACTERS:
        reasons.append(f"Only the first {CLAIM_CHARACTERS} characters of the claim were judged.")
    closest = [passage.text for passage in evidence.passages[:1]]
    if any(map(is_foreign, [evidence.claim, *closest, pair.document.text.strip() or pair.document.ocr])):
        reasons.append("Some of the text does not seem to be English, the only language that this model reads.")
    return reasons


def _about_the_passages(evidence: Evidence, stances: Tensor, label: Label | None) -> list[str]:
    decider = _decider(evidence, stances, label)
    if decider is None:
        return []
    supporting = [passage for passage, odds in zip(evidence.passages, stances[:, 0], strict=True) if odds > 0]
    doubted = [passage for passage in ([decider] if label in _SUPPORT else []) + supporting if passage.doubt]
    if any(passage.denial for passage in doubted):
        return ["The document repeats the claim, and seems to deny it."]
    if doubted:
        return ["The document asks about the claim or passes it on, which is not the same as confirming it."]
    if stances[:, 1 if label in _SUPPORT else 0].max() > DISAGREEMENT:
        return ["The passages disagree with one another."]
    return []


def _decider(evidence: Evidence, stances: Tensor, label: Label | None) -> Selected | None:
    """The passage that most says what the verdict does. Insufficient has none."""
    if not evidence.passages or label not in (*_SUPPORT, Label.REFUTE):
        return None
    support, refute = map(int, stances.argmax(dim=0))
    denied = evidence.passages[support].doubt is Doubt.DENIED and stances[support, 0] > 0
    return evidence.passages[support if label in _SUPPORT or denied else refute]


def _quote(pair: LoadedPair, source: Source, span: Span, score: float) -> Passage:
    text = pair.document.text if source == "document" else pair.document.ocr
    return Passage(source=source, start=span.start, end=span.end, text=text[span.start : span.end], score=min(score, 1))
