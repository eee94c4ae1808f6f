"""Cutting a text into passages, and the cheap first cut among them. The cost is linear in the text."""

import html
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

MAX_CHARACTERS = 600  # a longer sentence is taken to be text without punctuation
WINDOW_CHARACTERS = 160
RUN_ON_AFTER = 40  # characters

FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about after all also am an and any anything are as at be because been before being both but by can could
        d did didn do does doesn don ever for from had hadn has hasn have haven he her here him his how i if in into is
        isn it its just ll m me my neither never no none nor not nothing of on once one or our out over re s she should
        so some t than that the their them then there these they this those to too up us ve very was wasn we were
        weren what when where which while who why will with won would you your""",
    )
)

_ABBREVIATION = re.compile(
    r"(?<![\w'’])(?:[A-Z]|(?:[A-Za-z]\.)+[A-Za-z]|Mrs?|Ms|Dr|Prof|St|Mt|Gen|Gov|Sen|Rep|Lt|Col|Sgt|Rs|vs|al|approx"
    r"|Inc|Corp|Co|Ltd|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)\.\Z"
)
# A line that breaks before a small letter was wrapped, not ended.
_BREAK = re.compile(r"""[.!?…।؟۔]["'”’»)\]]{0,3}(?=\s)|[。！？]|\n(?![ \t]{0,8}[a-z])""")
_LINE_END = re.compile(r"(,|(?<![\w'’-])\w+)[ \t\r]*\n\Z")
# Where a sentence seems to start inside another: scraped headlines, teasers and captions often lack a full stop.
_RUN_ON = re.compile(r"(?<=\s)(?:An?|The|This|There|It|He|She|They|We|One|Two|Three|Four|Some|Several|Many) [a-z]")
_WORD = re.compile(r"[^\W_]+")
_CHUNK = re.compile(r"\S{1,40}")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_ENTITY = re.compile(r"&(?:\w{2,32}|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});")
_STRAIGHT_QUOTES = str.maketrans("‘’“”«»„", '\'\'"""""')


class Span(NamedTuple):
    start: int
    end: int


def split(text: str) -> list[Span]:
    """The sentences of a text, in order.

    One that is too long becomes windows that overlap by half. One that may be two is kept whole, and its end is added.
    """
    spans: list[Span] = []
    for start, end in _sentences(text):
        sentence = text[start:end]
        if not _WORD.search(sentence):
            continue
        span = Span(end - len(sentence.lstrip()), start + len(sentence.rstrip()))
        if span.end - span.start > MAX_CHARACTERS:
            spans += _windows(text, span)
        else:
            run_on = _RUN_ON.search(text, span.start + RUN_ON_AFTER, span.end)
            spans += [span, Span(run_on.start(), span.end)] if run_on else [span]
    return spans


def readable(text: str) -> str:
    """Text as the encoders saw it in training: no entities, control characters or shouting."""
    plain = unicodedata.normalize("NFKC", _ENTITY.sub(lambda entity: html.unescape(entity[0]), text))
    plain = " ".join(_CONTROL.sub(" ", _INVISIBLE.sub("", plain)).translate(_STRAIGHT_QUOTES).split())
    return plain.capitalize() if plain.isupper() else plain


def stems(text: str) -> set[str]:
    """The content words, cut short so that most inflections of a word are the same."""
    return {word.removesuffix("s")[:5] for word in _WORD.findall(text.casefold()) if word not in FUNCTION_WORDS}


def shortlist(claim: str, passages: Sequence[str], size: int) -> list[int]:
    """The positions of the `size` passages that share the most, and the rarest, words with the claim."""
    if len(passages) <= size:
        return list(range(len(passages)))
    wanted = stems(claim)
    shared = [wanted & stems(passage) for passage in passages]
    counts = Counter(stem for found in shared for stem in found)
    scores = [math.fsum(math.log1p(len(passages) / counts[stem]) for stem in found) for found in shared]
    return sorted(sorted(range(len(passages)), key=lambda position: -scores[position])[:size])


def _sentences(text: str) -> Iterator[Span]:
    start = 0
    for match in _BREAK.finditer(text):
        end = match.end()
        if not _goes_on(text, max(start, end - 16), end):
            yield Span(start, end)
            start = end
    yield Span(start, len(text))


def _goes_on(text: str, start: int, end: int) -> bool:
    """Whether this stretch ends in an abbreviation, or in a line that was wrapped after a comma or a function word."""
    if last := _LINE_END.search(text, start, end):
        return last[1] == "," or last[1] in FUNCTION_WORDS
    return bool(_ABBREVIATION.search(text, start, end))


def _windows(text: str, span: Span) -> list[Span]:
    halves: list[Span] = []
    for word in _CHUNK.finditer(text, *span):
        if halves and word.end() - halves[-1].start <= WINDOW_CHARACTERS // 2:
            halves[-1] = Span(halves[-1].start, word.end())
        else:
            halves.append(Span(*word.span()))
    return [Span(first.start, second.end) for first, second in zip(halves, halves[1:] or halves, strict=False)]
