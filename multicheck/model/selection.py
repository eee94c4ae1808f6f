"""From a pair to the few passages that bear on its claim, wherever they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from multicheck.cache import Cache
from multicheck.model.debunks import Doubt, Surroundings
from multicheck.model.passages import Span, readable, shortlist, split, stems
from multicheck.model.reader import Selector
from multicheck.model.recipe import DefaultRecipe
from multicheck.ocr.quality import legible
from multicheck.schema import LoadedPair

SHORTLIST = 32  # passages of a text that are embedded
MIN_SIMILARITY = 0.08  # below it a passage is not read, so nothing that is learnt can make it count
MAX_SHORTFALL = 0.3  # nor is one this far below the best
CLAIM_CHARACTERS = 800

Source = Literal["document", "document_ocr"]


@dataclass(frozen=True, slots=True)
class Selected:
    source: Source
    span: Span
    text: str  # as the reader gets it
    similarity: float
    overlap: float  # the share of the claim's content words that it has
    rivals: int  # the passages that it was chosen from: among many, one resembles any claim by chance
    doubt: Doubt
    denial: tuple[Source, Span] | None


@dataclass(frozen=True, slots=True)
class Evidence:
    claim: str  # as the reader gets it
    passages: tuple[Selected, ...]  # the most similar first


class _Candidate(NamedTuple):
    source: Source
    span: Span
    original: str


def claim_of(pair: LoadedPair) -> str:
    """With no text of its own, the claim is what its image says."""
    return readable(pair.claim.text) or " ".join(filter(None, map(readable, pair.claim.ocr.splitlines())))


def select(
    pairs: Sequence[LoadedPair], selector: Selector, recipe: DefaultRecipe, cache: Cache | None
) -> list[Evidence]:
    searches = [_Search(pair, recipe) for pair in pairs]
    vectors = iter(selector.embed([text for search in searches for text in search.texts], cache))
    return [search.finish(torch.stack([next(vectors) for _ in search.texts])) for search in searches]


class _Search:
    """One pair between the two steps, so that the texts of many pairs are embedded together."""

    def __init__(self, pair: LoadedPair, recipe: DefaultRecipe) -> None:
        self.claim = claim_of(pair)[:CLAIM_CHARACTERS]
        # A document that is only a picture gets the budget that its text would have had.
        ocr_budget = recipe.ocr_passages if pair.document.text.strip() else recipe.passages
        self.budgets: dict[Source, int] = {"document": recipe.passages, "document_ocr": ocr_budget}
        in_image = [
            one for one in _cut("document_ocr", pair.document.ocr) if legible(one.original) or not recipe.ocr_gate
        ]
        self.candidates = _cut("document", pair.document.text) + in_image if self.claim else []
        self.shortlisted: list[int] = []
        for source in self.budgets:
            places = [place for place, candidate in enumerate(self.candidates) if candidate.source == source]
            originals = [self.candidates[place].original for place in places]
            self.shortlisted += [places[kept] for kept in shortlist(self.claim, originals, SHORTLIST)]
        self.texts = [self.claim, *(readable(self.candidates[place].original) for place in self.shortlisted)]

    def finish(self, vectors: Tensor) -> Evidence:
        """`vectors` are those of `texts`."""
        similarities = (vectors[1:] @ vectors[0]).tolist()
        lowest = max(MIN_SIMILARITY, max(similarities, default=0.0) - MAX_SHORTFALL)
        surroundings = Surroundings(self.claim, [candidate.original for candidate in self.candidates])
        wanted, left = stems(self.claim), dict(self.budgets)
        chosen: dict[str, Selected] = {}
        ranked = sorted(zip(similarities, self.shortlisted, self.texts[1:], strict=True), key=lambda row: -row[0])
        for similarity, place, text in ranked:
            source, span, _ = self.candidates[place]
            if similarity < lowest or not left[source] or text in chosen:
                continue
            left[source] -= 1
            doubt, denial = surroundings.examine(place)
            chosen[text] = Selected(
                source=source,
                span=span,
                text=text,
                similarity=similarity,
                overlap=len(wanted & stems(text)) / max(1, len(wanted)),
                rivals=len(self.shortlisted),
                doubt=doubt,
                denial=None if denial is None else self.candidates[denial][:2],
            )
        return Evidence(self.claim, tuple(chosen.values()))


def _cut(source: Source, text: str) -> list[_Candidate]:
    return [_Candidate(source, span, text[span.start : span.end]) for span in split(text)]
