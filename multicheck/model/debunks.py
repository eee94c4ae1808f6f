"""Telling a passage that asserts a claim from one that only repeats it.

A debunk quotes the claim that it denies, and an NLI model takes the quotation for support. So two things are asked of
such a passage: how it frames what it says, and whether the text around it denies something. The less a passage commits
itself, the weaker and the more distant the denial that counts. Denials are found twice over: by their words, and by
asking the reader, which knows wordings that no list has.
"""

import re
from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import torch

from multicheck.cache import Cache
from multicheck.model import cues
from multicheck.model.passages import readable, stems
from multicheck.model.reader import Reader, Selector

NEAR = 2  # passages on either side
REMARK_WORDS = 11  # content words
FAR_SUSPECTS = 8
MIN_RESEMBLANCE = 0.27  # to the denials below; few sentences of news reach it
MIN_ODDS = 1.5  # of entailment against contradiction, summed over two hypotheses

_HYPOTHESES = ("The claim is false.", "What was said is wrong.", "The statement is reliable.")
_DENIALS = re.split(
    r"(?<=\.)\s+",
    """That is false. This claim is not true. The story is a hoax. That never happened. He was lying.
    They made the whole thing up. There is no evidence for this. We could not confirm it. The facts show the opposite.
    The records contradict that statement. Officials denied the report. The rumour has been debunked.
    She later withdrew her statement. The picture is fake. The video shows something different. That is nonsense.
    That account turned out to be wrong. Do not believe it. It does not hold up. It was only a joke.
    Fact-checkers found nothing to support it. The data tell a different story. Experts dispute this.
    The truth is quite different. The allegation is unfounded. That is not the case.""",
)


class Doubt(IntEnum):
    NONE = 0
    QUESTIONED = 1  # a reason for review
    DENIED = 2  # the passage is there to be denied, so its support is a refutation


class Finding(NamedTuple):
    doubt: Doubt = Doubt.NONE
    denial: int | None = None  # the position of the passage that denies, if one does


class DenialDetector:
    def __init__(self, selector: Selector, reader: Reader) -> None:
        self._selector, self._reader = selector, reader
        self._examples: torch.Tensor | None = None

    def among(self, texts: Sequence[str], cache: Cache | None) -> dict[str, Doubt]:
        """Which texts deny some statement, and which only question one. Those unlike any denial are not read."""
        if not texts:
            return {}
        if self._examples is None:
            self._examples = torch.stack(self._selector.embed(_DENIALS, cache))
        resemblance = (torch.stack(self._selector.embed(texts, cache)) @ self._examples.T).topk(3).values.mean(dim=1)
        likely = [text for text, value in zip(texts, resemblance, strict=True) if value >= MIN_RESEMBLANCE]
        readings = self._reader.read([(text, hypothesis) for text in likely for hypothesis in _HYPOTHESES], cache)
        odds = torch.tensor([float(reading[0] - reading[2]) for reading in readings]).view(-1, len(_HYPOTHESES))
        return {
            text: Doubt.DENIED if false + wrong >= MIN_ODDS else Doubt.QUESTIONED
            for text, (false, wrong, reliable) in zip(likely, odds.tolist(), strict=True)
            if wrong + max(false, -reliable) >= MIN_ODDS
        }


class Surroundings:
    """The passages of a document, in order, as the setting of those that seem to support a claim."""

    def __init__(self, claim: str, passages: Sequence[str]) -> None:
        self._claim, self._stems, self._passages = claim, stems(claim), passages

    def suspects(self, position: int) -> dict[int, str]:
        """Where a denial of this passage would be: in what it adds to the claim, beside it, or in a remark afar."""
        count = len(self._passages)
        places = {*range(position - NEAR, position + NEAR + 3), 0, count - 2, count - 1, *self._remarks}
        texts = {place: readable(self._passages[place]) for place in sorted(places) if 0 <= place < count}
        added = " ".join(word for word in texts.pop(position).split() if not stems(word) & self._stems)
        framing = cues.NEGATION, cues.REPORTED, cues.OBJECTION, cues.CONTRAST
        return texts | ({position: added} if any(self._adds(cue, added) for cue in framing) else {})

    def examine(self, position: int, detected: Mapping[int, Doubt]) -> Finding:
        """`detected` is what the detector made of the suspects."""
        around = range(max(0, position - NEAR), min(len(self._passages), position + NEAR + 1))
        texts = {place: readable(self._passages[place]) for place in around}
        texts = {place: text for place, text in texts.items() if place == position or self._may_concern_it(text)}
        own, beside = texts[position], [text for place, text in texts.items() if abs(place - position) == 1]
        hearsay = own.count("?") > self._claim.count("?") or self._adds(cues.HEARSAY, own) or self._held_off(own)
        introduced = any(self._adds(cues.HEARSAY, text) or text.endswith("?") for text in beside)
        framed = hearsay or introduced or self._adds(cues.REPORTED, own) or self._adds(cues.QUOTATION, own)

        denials = {place for place, doubt in detected.items() if doubt is Doubt.DENIED or place in texts}
        denials.update(self._verdicts)
        denials.update(place for place, text in texts.items() if self._objects(text, framed and place >= position - 1))
        if not denials:
            return Finding(Doubt.QUESTIONED if hearsay or introduced else Doubt.NONE)
        # A claim that is itself a denial agrees with the text's.
        follows = (position, position + 1) if hearsay or not cues.NEGATION.search(self._claim) else ()
        outright = [place for place in follows if place in self._verdicts and self._only_denies(place)]
        nearest = min(outright or denials, key=lambda place: (abs(place - position), -place))
        return Finding(Doubt.DENIED if outright and not cues.DENIAL.search(self._claim) else Doubt.QUESTIONED, nearest)

    @cached_property
    def _negative(self) -> dict[int, str]:
        texts = enumerate(passage.replace("’", "'") for passage in self._passages)
        return {place: text for place, text in texts if _NEGATIVE.search(text)}

    @cached_property
    def _verdicts(self) -> list[int]:
        """'False.', 'That never happened' and 'The story is a hoax' can be about anything that the text repeats."""
        verdicts = []
        for place, text in self._negative.items():
            if self._adds(cues.DENIAL, text):
                refers = cues.ABOUT_A_STATEMENT.search(text) or cues.POINTS_BACK.search(text)
                if len(stems(cues.DENIAL.sub(" ", text)) - self._stems) <= (5 if refers else 1):
                    verdicts.append(place)
        return verdicts

    @cached_property
    def _remarks(self) -> list[int]:
        """The negative passages that say least about anything else."""
        return sorted(self._negative, key=lambda place: len(stems(self._negative[place]) - self._stems))[:FAR_SUSPECTS]

    def _only_denies(self, place: int) -> bool:
        """Whether a passage calls something false, and names nothing but the claim that it could mean."""
        text = readable(self._passages[place])
        return bool(cues.FALSITY.search(text)) and stems(_ABOUT_TRUTH.sub(" ", text)) <= self._stems

    def _held_off(self, text: str) -> bool:
        """Whether the claim follows a 'that' which no plain verb of saying or finding leads up to."""
        lead, that, rest = text.partition(" that ")
        if not that or stems(lead) & self._stems or 2 * len(stems(rest) & self._stems) <= len(self._stems):
            return False
        return not cues.VOUCHES.search(lead) or bool(cues.NEGATION.search(lead) or cues.OBJECTION.search(lead))

    def _may_concern_it(self, text: str) -> bool:
        """A long sentence with none of the claim's words has a subject of its own."""
        words = stems(text)
        return len(words) <= REMARK_WORDS or bool(words & self._stems or cues.FALSITY.search(text))

    def _objects(self, text: str, to_a_report: bool) -> bool:
        """Whether a passage close by goes against what was said."""
        negates, objects, contrasts = (self._adds(cue, text) for cue in (cues.NEGATION, cues.OBJECTION, cues.CONTRAST))
        bare = not stems(cues.CONTRAST.sub(" ", cues.REPORTED.sub(" ", text)))  # "No.", "It did not."
        if self._adds(cues.DENIAL, text) or (negates and bare):
            return True
        # Ordinary news moves on. A text that stops to discuss the statement must confirm it, or someone should look.
        discusses = self._adds(cues.NAMES_A_STATEMENT, text) or (to_a_report and self._adds(cues.APPRAISES, text))
        if discusses and not cues.CONFIRMS.search(text):
            return True
        about_it = bool(cues.ABOUT_A_STATEMENT.search(text))
        if not to_a_report:
            return about_it and (negates or objects) and len(stems(text)) <= 8
        return objects or (negates and bool(self._stems & stems(text))) or (about_it and (negates or contrasts))

    def _adds(self, cue: re.Pattern[str], text: str) -> bool:
        """A cue that the claim has too is part of what is claimed."""
        found = cue.findall(text)
        return bool(found) and len(found) > len(cue.findall(self._claim))


def _either(*patterns: re.Pattern[str]) -> re.Pattern[str]:
    return re.compile("|".join(cue.pattern for cue in patterns), re.IGNORECASE)


_NEGATIVE = _either(cues.NEGATION, cues.DENIAL, cues.OBJECTION)
_ABOUT_TRUTH = _either(cues.DENIAL, cues.OBJECTION, cues.CONTRAST, cues.HEARSAY, cues.REPORTED, cues.ABOUT_A_STATEMENT)
