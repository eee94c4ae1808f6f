"""Whether a text is in a language other than English, which is all that the reader was trained on."""

import re

import py3langid

from multicheck.model.passages import readable

SAMPLE_CHARACTERS = 1000
MARGIN = 12.0  # in log-likelihood: a short English sentence often fits another language a little better

_LINK = re.compile(r"https?://\S+|[@#]\w+")


def is_foreign(text: str) -> bool:
    sample = _LINK.sub(" ", readable(text[:SAMPLE_CHARACTERS])).lower()
    letters = "".join(filter(str.isalpha, sample))
    if not letters:
        return False
    scores = dict(py3langid.rank(letters and sample))
    return bool(max(scores.values()) - scores["en"] > MARGIN)
