"""Whether OCR text is worth reading. Textures and small print come out as scraps that only mislead a model."""

import re
import string

MIN_QUALITY = 0.65

_PUNCTUATION = string.punctuation + "‘’“”«»…–—€£₹"
_NUMBER = re.compile(r"\d[\d.,:]*(?:st|nd|rd|th|s|[ap]m|k[mg]?|m|bn)?", re.IGNORECASE)
_JOINER = re.compile(r"[-'’/.,]")
_UNSPEAKABLE = re.compile(r"[b-df-hj-np-tv-xz]{6}|^[b-df-hj-np-tv-xz]{4,}$|(.)\1\1", re.IGNORECASE)


def quality(text: str) -> float:
    """The share of words that are shaped like a word or a number. Scripts other than Latin are not judged."""
    words = [stripped for word in text.split() if (stripped := word.strip(_PUNCTUATION))]
    return sum(map(_well_formed, words)) / len(words) if words else 0.0


def legible(text: str) -> bool:
    return quality(text) >= MIN_QUALITY


def _well_formed(word: str) -> bool:
    return not word.isascii() or all(_NUMBER.fullmatch(part) or _spelt(part) for part in _JOINER.split(word) if part)


def _spelt(part: str) -> bool:
    return part.isalpha() and (part.islower() or part.isupper() or part.istitle()) and not _UNSPEAKABLE.search(part)
