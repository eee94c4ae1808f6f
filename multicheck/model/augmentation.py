"""Rows that teach what a table of matched, typed pairs does not: unrelated evidence, and misread text."""

import random
from collections.abc import Sequence
from dataclasses import replace

from multicheck.lazy import Lazy
from multicheck.model.passages import shortlist, split
from multicheck.model.recipe import DefaultRecipe
from multicheck.schema import Example, LoadedPair, Side, Stance, stance_of

SCREENSHOT_CHARACTERS = 400
MISREAD_SHARE = 0.03
_SEED = 0  # not the recipe's, so that all seeds and trials share the rows and their cached readings
_LOOKALIKES = {"o": "0", "O": "0", "l": "1", "I": "l", "i": "l", "e": "c", "c": "e", "S": "5", "m": "rn", "h": "b"}


def augment(examples: Sequence[Example], recipe: DefaultRecipe) -> Sequence[Example]:
    """The rows, then claims with another row's document, then rows as OCR might have read them."""
    count = len(examples)
    swaps = strangers([_identity(example.pair) for example in examples], round(recipe.swapped_share * count))
    noisy = random.Random(_SEED).sample(range(count), round(recipe.noisy_ocr_share * count))

    def make(position: int) -> Example:
        if position < count:
            return _as_far_as_known(examples[position])
        if position < count + len(swaps):
            own, other = (examples[row].pair for row in swaps[position - count])
            document = _gist(other) if position % 2 else other.document
            return Example(replace(own, document=document), Stance.INSUFFICIENT)
        example, chance = _as_far_as_known(examples[noisy[position - count - len(swaps)]]), random.Random(position)
        claim_side, document_side = (_screenshot(side, chance) for side in (example.pair.claim, example.pair.document))
        return Example(replace(example.pair, claim=claim_side, document=document_side), example.truth)

    return Lazy(make, range(count + len(swaps) + len(noisy)))


def strangers(rows: Sequence[tuple[int, int]], count: int) -> list[tuple[int, int]]:
    """Up to `count` pairs of positions in (claim, document) rows, whose claim and document no row puts together."""
    chance, together = random.Random(_SEED), set(rows)
    order = chance.sample(range(len(rows)), len(rows))
    drawn = [(order[draw % len(rows)], chance.randrange(len(rows))) for draw in range(count)]
    return [(claim, document) for claim, document in drawn if (rows[claim][0], rows[document][1]) not in together]


def misread(text: str, chance: random.Random) -> str:
    """A few characters become one that looks the same, or are lost."""
    return "".join(_LOOKALIKES.get(letter, "") if chance.random() < MISREAD_SHARE else letter for letter in text)


def _identity(pair: LoadedPair) -> tuple[int, int]:
    return hash(pair.claim.text or pair.claim.ocr), hash(pair.document.text or pair.document.ocr)


def _gist(pair: LoadedPair) -> Side:
    """The document cut down to one sentence, so that a table of long documents teaches about short ones too."""
    text = pair.document.text
    sentences = [text[start:end] for start, end in split(text)]
    return replace(pair.document, text="".join(sentences[kept] for kept in shortlist(pair.claim.text, sentences, 1)))


def _as_far_as_known(example: Example) -> Example:
    """Without both images, a row says nothing of whether they are alike."""
    whole = example.pair.claim.image is not None and example.pair.document.image is not None
    return example if whole else Example(example.pair, stance_of(example.truth))


def _screenshot(side: Side, chance: random.Random) -> Side:
    if len(side.text) > SCREENSHOT_CHARACTERS:
        return replace(side, ocr=misread(side.ocr, chance))
    return replace(side, text="", ocr=misread(side.text or side.ocr, chance))
