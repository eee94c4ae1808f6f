"""Whether OCR text is worth reading. Textures and small print come out as scraps that only mislead a model."""

import re
import string

MIN_QUALITY = 0.65

_PUNCTUATION = string.punctuation + "‘’“”«»…–—€£₹"
_NUMBER = re.compile(r"\d[\d.,:]*(?:st|nd|rd|th|s|[ap]m|k[mg]?|m|bn)?", re.IGNORECASE)
_CODE = re.compile(r"(?:[A-Z]+\d{1,4}){1,2}|[A-Z][a-z]{2,}\d{1,4}|\d{1,3}[A-Z]{1,2}")  # G20, H5N1, Covid19, 5G
# McConnell, iPhone, OpenAI, MPs
_MIXED_CASE = re.compile(r"(?:[A-Z][a-z]+){1,2}[A-Z][a-z]{2,}|[a-z][A-Z][a-z]{2,}|[A-Z][a-z]{2,}[A-Z]{1,3}|[A-Z]{2,}s")
_JOINER = re.compile(r"[-'’/.,]")
_UNSPEAKABLE = re.compile(r"[b-df-hj-np-tv-xz]{6}|^[b-df-hj-np-tv-xz]{4,}$|(.)\1\1", re.IGNORECASE)


def quality(text: str) -> float:
    """The share of words that are shaped like a word or a number. Scripts other than Latin are not judged."""
    words = [stripped for word in text.split() if (stripped := word.strip(_PUNCTUATION))]
    return sum(map(_well_formed, words)) / len(words) if words else 0.0


def legible(text: str) -> bool:
    return quality(text) >= MIN_QUALITY


def _well_formed(word: str) -> bool:
    parts = filter(None, _JOINER.split(word))
    return not word.isascii() or all(_NUMBER.fullmatch(part) or _CODE.fullmatch(part) or _spelt(part) for part in parts)


def _spelt(part: str) -> bool:
    cased = part.islower() or part.isupper() or part.istitle() or bool(_MIXED_CASE.fullmatch(part))
    return part.isalpha() and cased and not _UNSPEAKABLE.search(part)
