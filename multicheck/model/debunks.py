"""Telling a passage that asserts a claim from one that only repeats it.

A debunk quotes the claim that it denies, and an NLI model takes the quotation for support. So two things are asked of
each passage: how it frames what it says, and whether the text around it denies something. The less a passage commits
itself, the weaker and the more distant the denial that counts.
"""

import re
from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from multicheck.model.passages import readable, stems

NEAR = 2  # passages on either side


def _any_of(words: str) -> re.Pattern[str]:
    """Whole words from a list that commas separate. A star stands for any ending."""
    choices = (" ".join(word.split()).replace("*", r"\w*") for word in words.split(","))
    return re.compile(rf"\b(?:{'|'.join(choices)})\b", re.IGNORECASE)


_HEARSAY = _any_of(
    """claim*, alleg*, purport*, supposed*, ostensibl*, rumou?r*, gossip*, hearsay, viral, circulat*, meme*, tweet*,
    retweet*, caption*, forwarded, posts, (?:a|the|one|this) post(?! office), posted, blog*, tabloid*, social media,
    facebook, twitter, whatsapp, instagram, tiktok, telegram, youtube, reddit, internet, online, netizens, users,
    influencer*, chain (?:e-?mail|letter|message), (?:go|going|goes|went) a?round, (?:doing|making|made|did) the rounds,
    widely (?:shared|believed|reported|repeated), (?:have|'ve) (?:heard|read|seen|been told), legend, word (?:is|has it),
    story goes, (?:some|many|people|they|others) (?:people )?(?:say|think|believe|are saying), said to, insist*, assert*,
    contend*, speculat*, (?:the|this) (?:idea|notion|belief|story|tale|suggestion|theory) that, whether, fact.?check*,
    would have (?:you|us) believe, conspirac*"""
)
_REPORTED = _any_of(
    """says?, said, saying, tells?, told, telling, writes?, wrote, reads?, report*, according to, announc*, state[sd],
    stating, statement, declar*, argu(?:e|es|ed), suggest*, maintain(?:s|ed), believ*, thinks?, thought, swears?, swore,
    testif*, recall*, boast*, heard, ask*, wonder*, quot*, headline*, message*, article, source*, apparently,
    (?:appears?|seems?|seemed|appeared) to, (?:video|photo|picture|image|clip|footage) show*"""
)
_DENIAL = _any_of(
    """false*, untru*, fake*, hoax*, myths?, bogus, phon(?:e?y), fabricat*, debunk*, refut*, disprov*, discredit*,
    den(?:y|ies|ied|ial|ying), baseless, groundless, unfounded, unsubstantiated, unproven, unverified, unsupported,
    incorrect*, inaccura*, erroneous*, wrong*, mistaken*, misle(?:d|ad*), misinform*, disinform*, miscaption*,
    misrepresent*, misquot*, misattribut*, misreport*, misconception*, misspoke, doctored, photoshop*, manipulated,
    staged, concoct*, invented, invention, fiction*, fantasy, satir*, parody, prank, nonsense, rubbish, hogwash,
    (?:a|all|are|were) lies?, lied, liars?, made (?:it|this|that|the \\w+(?: \\w+)?) up, made.up(?! of), retract*,
    recant*, pants on fire, pinocchios, out of context,
    (?:not|n't|never|nor|neither|none|nothing|hardly|far from)(?: \\w+){0,3} (?:true|truth|real|accurate|correct|genuine
    |authentic|the case|happen*|occur*|t(?:ake|ook|aken) place|h[oe]lds? up|check out|stand up),
    no (?:\\w+ )?(?:truth|evidence|proof|basis|record|records|such|trace)""".replace("\n    |", "|")
)
_OBJECTION = _any_of(
    """but, however, yet, actually, in (?:fact|reality|truth), the (?:truth|reality|facts?), contrar*, contradict*,
    otherwise, opposite, reverse, instead, different*, turn(?:s|ed) out, dismiss*, reject*, disput*, disagree*, doubt*,
    rebut*, correct(?:ion|ed), withdr[ae]w*, apolog*, error, mistake, joke, mix.?up, altered, edited, unrelated, nope,
    f[ae]lls? apart, imagin*, too good"""
)
_NEGATION = re.compile(r"\b(?:no|not|never|none|nothing|nobody|neither|nor|cannot|without|zero)\b|n't\b", re.IGNORECASE)
# Words for a statement, or for checking one, and not for the world.
_ABOUT_A_STATEMENT = _any_of(
    """claim*, rumou?r*, stor(?:y|ies), posts?, statement, assertion, allegation, account, quote, headline, caption,
    photo*, picture, image, video, clip, message, verdict, rating, rated?, ruling, conclusion, answer, fact*, evidence,
    records?, proof, confirm*, verif*, corroborat*, substantiat*, check*, support*, believe, above, of the (?:kind|sort)"""
)
_POINTS_BACK = re.compile(r"\W*(?:\w+\W+){0,4}?(?:this|that|it|these|those|none|all of|no such)\b", re.IGNORECASE)
_QUOTATION = re.compile(r"""(?:^|\s)["'](?=\w)[^"]{12,}""")
_LEAD_IN = re.compile(r"^[^:]{1,80}:\s|:\W*$")


class Doubt(IntEnum):
    NONE = 0
    QUESTIONED = 1  # a reason for review
    DENIED = 2  # the passage is there to be denied, so its support is a refutation


class Finding(NamedTuple):
    doubt: Doubt = Doubt.NONE
    denial: int | None = None  # the position of the passage that denies, if one does


class Surroundings:
    """The passages of one text, in order, as the setting of those that seem to support a claim."""

    def __init__(self, claim: str, passages: Sequence[str]) -> None:
        self._claim, self._stems, self._passages = claim, stems(claim), passages

    def examine(self, position: int) -> Finding:
        around = range(max(0, position - NEAR), min(len(self._passages), position + NEAR + 1))
        texts = {place: readable(self._passages[place]) for place in around}
        own = texts[position]
        beside = [text for place, text in texts.items() if abs(place - position) == 1]
        hearsay = "?" in own or self._adds(_HEARSAY, own)
        introduced = any(self._adds(_HEARSAY, text) or text.endswith((":", "?")) for text in beside)
        reported = self._adds(_REPORTED, own) or self._adds(_QUOTATION, own) or self._adds(_LEAD_IN, own)
        framed = hearsay or introduced or reported

        near = [place for place in sorted(around, key=lambda place: abs(place - position)) if place in self._denials]
        verdicts = [place for place, is_verdict in self._denials.items() if is_verdict]
        verdict = min(verdicts, key=lambda place: abs(place - position), default=None)
        if verdict is not None:
            follows = verdict - position in (0, 1) and not _NEGATION.search(self._claim)
            denied = (hearsay or follows) and not _DENIAL.search(self._claim)
            return Finding(Doubt.DENIED if denied else Doubt.QUESTIONED, verdict)
        if near or (framed and self._denials):
            return Finding(Doubt.QUESTIONED, near[0] if near else min(self._denials, key=lambda p: abs(p - position)))
        for place, text in texts.items():
            if self._bare_negation(text) or (framed and place >= position - 1 and self._objects(text)):
                return Finding(Doubt.QUESTIONED, place)
        return Finding(Doubt.QUESTIONED if hearsay or introduced else Doubt.NONE)

    @cached_property
    def _denials(self) -> dict[int, bool]:
        """Each passage that denies something, and whether it is a verdict on what the text has repeated."""
        texts = enumerate(passage.replace("’", "'") for passage in self._passages)
        return {place: self._is_verdict(text) for place, text in texts if self._adds(_DENIAL, text)}

    def _is_verdict(self, text: str) -> bool:
        """'False.', 'That never happened' and 'The story is a hoax' are. 'The firm denied any wrongdoing' is not."""
        rest = stems(_DENIAL.sub(" ", text))
        if _ABOUT_A_STATEMENT.search(text) or _POINTS_BACK.match(text):
            return len(rest - self._stems) <= 5
        return len(rest - self._stems) <= 1

    def _bare_negation(self, text: str) -> bool:
        """'No.' and 'It did not' can only be about what was just said."""
        return bool(_NEGATION.search(text)) and not stems(_OBJECTION.sub(" ", _REPORTED.sub(" ", text)))

    def _objects(self, text: str) -> bool:
        on_topic = _ABOUT_A_STATEMENT.search(text) or self._stems & stems(text)
        return self._adds(_OBJECTION, text) or (self._adds(_NEGATION, text) and bool(on_topic))

    def _adds(self, cue: re.Pattern[str], text: str) -> bool:
        """A cue that the claim has too is part of what is claimed."""
        found = cue.findall(text)
        return bool(found) and len(found) > len(cue.findall(self._claim))
