"""From a pair to the few passages that bear on its claim, wherever they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from multicheck.cache import Cache
from multicheck.model.debunks import DenialDetector, Doubt, Surroundings
from multicheck.model.head import OVERLAP_WEIGHT
from multicheck.model.passages import Span, readable, shortlist, split, stems
from multicheck.model.reader import Reader, Selector
from multicheck.model.recipe import DefaultRecipe
from multicheck.ocr.quality import legible
from multicheck.schema import LoadedPair

MOST_RIVALS = 32  # of a text: past that, more passages hardly make a chance resemblance likelier
MIN_SIMILARITY = 0.08  # below it a passage is not read, so nothing that is learnt can make it count
MAX_SHORTFALL = 0.3  # nor is one this far below the best
ECHO = 0.7  # the share of the claim's words from which a passage repeats it
CLAIM_CHARACTERS = 800

Source = Literal["document", "document_ocr"]


@dataclass(frozen=True, slots=True)
class Selected:
    source: Source
    span: Span
    text: str  # as the reader gets it
    similarity: float
    overlap: float  # the share of the claim's content words that it has
    reading: Tensor
    doubt: Doubt
    denial: tuple[Source, Span] | None


@dataclass(frozen=True, slots=True)
class Evidence:
    claim: str  # as the reader gets it
    passages: tuple[Selected, ...]  # the most similar first
    rivals: int  # the passages that they were chosen from: among many, one resembles any claim by chance
    illegible: bool  # the document's only text was OCR text, and the gate dropped all of it


class _Candidate(NamedTuple):
    source: Source
    span: Span
    text: str


class _Choice(NamedTuple):
    place: int
    text: str
    similarity: float
    overlap: float


def claim_of(pair: LoadedPair) -> str:
    """With no text of its own, the claim is what its image says."""
    return readable(pair.claim.text) or " ".join(filter(None, map(readable, pair.claim.ocr.splitlines())))


def gather_evidence(
    pairs: Sequence[LoadedPair],
    selector: Selector,
    reader: Reader,
    detector: DenialDetector,
    recipe: DefaultRecipe,
    cache: Cache | None,
) -> list[Evidence]:
    """Select, read, and look for denials. Each step runs its model once, on the texts of all the pairs."""
    searches = [_Search(pair, recipe) for pair in pairs]
    vectors = iter(selector.embed([text for search in searches for text in search.texts], cache))
    for search in searches:
        search.choose(torch.stack([next(vectors) for _ in search.texts]))
    questions = [(choice.text, search.claim) for search in searches for choice in search.chosen]
    readings = iter(reader.read(questions, cache))
    for search in searches:
        search.suspect([next(readings) for _ in search.chosen])
    suspects = [text for search in searches for texts in search.suspects for text in texts.values()]
    denials = detector.among(list(dict.fromkeys(suspects)), cache)
    return [search.evidence(denials) for search in searches]


class _Search:
    """One pair on its way through those steps."""

    def __init__(self, pair: LoadedPair, recipe: DefaultRecipe) -> None:
        self.claim = claim_of(pair)[:CLAIM_CHARACTERS]
        self.lesser_relevance = recipe.lesser_relevance
        # A document that is only a picture gets the budget that its text would have had.
        ocr_budget = recipe.ocr_passages if pair.document.text.strip() else recipe.passages
        self.budgets: dict[Source, int] = {"document": recipe.passages, "document_ocr": ocr_budget}
        written, printed = _cut("document", pair.document.text), _cut("document_ocr", pair.document.ocr)
        usable = written + [one for one in printed if not recipe.ocr_gate or legible(one.text)]
        self.illegible = bool(printed) and not usable
        self.candidates = usable if self.claim else []
        self.surroundings = Surroundings(self.claim, [candidate.text for candidate in self.candidates])
        self.shortlisted: list[int] = []
        self.rivals = 0
        for source in self.budgets:
            places = [place for place, candidate in enumerate(self.candidates) if candidate.source == source]
            kept = shortlist(self.claim, [self.candidates[place].text for place in places], recipe.shortlist)
            self.rivals += min(len(places), MOST_RIVALS)
            self.shortlisted += [places[index] for index in kept]
        self.texts = [self.claim, *(readable(self.candidates[place].text) for place in self.shortlisted)]
        self.chosen: list[_Choice] = []
        self.readings: list[Tensor] = []
        self.suspects: list[dict[int, str]] = []

    def choose(self, vectors: Tensor) -> None:
        """`vectors` are those of `texts`."""
        similarities = (vectors[1:] * vectors[0]).sum(dim=1).tolist()
        lowest = max(MIN_SIMILARITY, max(similarities, default=0.0) - MAX_SHORTFALL)
        wanted, left = stems(self.claim), dict(self.budgets)
        ranked = sorted(zip(similarities, self.shortlisted, self.texts[1:], strict=True), key=lambda row: -row[0])
        for similarity, place, text in ranked:
            source, overlap = self.candidates[place].source, len(wanted & stems(text)) / max(1, len(wanted))
            counts = not self.chosen or similarity + OVERLAP_WEIGHT * overlap >= self.lesser_relevance
            if counts and similarity >= lowest and left[source] and all(text != one.text for one in self.chosen):
                left[source] -= 1
                self.chosen.append(_Choice(place, text, similarity, overlap))

    def suspect(self, readings: list[Tensor]) -> None:
        """Only a passage that says what the claim says can be a debunk's quotation."""
        self.readings = readings
        for choice, reading in zip(self.chosen, readings, strict=True):
            repeats = choice.overlap >= ECHO or reading[0] > reading[1:3].max()
            self.suspects.append(self.surroundings.suspects(choice.place) if repeats else {})

    def evidence(self, denials: dict[str, Doubt]) -> Evidence:
        passages = []
        for choice, reading, suspects in zip(self.chosen, self.readings, self.suspects, strict=True):
            detected = {place: denials[text] for place, text in suspects.items() if text in denials}
            doubt, denial = self.surroundings.examine(choice.place, detected)
            source, span, _ = self.candidates[choice.place]
            denied_at = None if denial is None else self.candidates[denial][:2]
            passages.append(
                Selected(source, span, choice.text, choice.similarity, choice.overlap, reading, doubt, denied_at)
            )
        return Evidence(self.claim, tuple(passages), self.rivals, self.illegible)


def _cut(source: Source, text: str) -> list[_Candidate]:
    return [_Candidate(source, span, text[span.start : span.end]) for span in split(text)]
