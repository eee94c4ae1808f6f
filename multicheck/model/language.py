"""Whether a text is in a language other than English, which is all that the reader was trained on."""

import re

import py3langid

from multicheck.model.passages import readable

SAMPLE_CHARACTERS = 1000
MARGIN = 12.0  # in log-likelihood: a short English sentence often fits another language a little better

_LINK = re.compile(r"https?://\S+|[@#]\w+")


def is_foreign(text: str) -> bool:
    sample = _LINK.sub(" ", readable(text[:SAMPLE_CHARACTERS])).lower()
    if not any(map(str.isalpha, sample)):
        return False
    scores = dict(py3langid.rank(sample))
    return bool(max(scores.values()) - scores["en"] > MARGIN)
