"""The English words with which a text passes a statement on, objects to it or denies it."""

import re


def _any_of(words: str) -> re.Pattern[str]:
    """Whole words from a list that semicolons separate. A star stands for any ending."""
    choices = (" ".join(word.split()).replace("*", r"\w*") for word in words.split(";"))
    return re.compile(rf"(?:\b|(?=n't))(?:{'|'.join(choices)})\b", re.IGNORECASE)


# The writer does not vouch for what follows.
HEARSAY = _any_of(
    r"""claim*; alleg*; purport*; supposed*; ostensibl*; rumou?r*; gossip*; hearsay; viral; circulat(?:es?|ed|ing);
    memes?; tweet*; caption*; forwarded; posts; (?:a|the|one|this) post(?! office); posted; blog*; tabloid*;
    social media; facebook; twitter; whatsapp; instagram; tiktok; telegram; youtube; reddit; online; netizens; users;
    chain (?:e-?mail|letter|message); (?:go|going|goes|went) a?round; the rounds; widely (?:shared|believed|repeated);
    (?:have|ve) (?:heard|read|seen|been told); legend; word (?:is|has it); story goes; said to; insist*; assert*;
    (?:some|many|people|they|others) (?:say|think|believe|are saying); contend*; speculat*; conspirac*; whether;
    (?:idea|notion|belief|story|tale|suggestion|theory) that; fact.?check*; (?:you|us) (?:to )?(?:believe|think)"""
)
# Ordinary news does this too.
REPORTED = _any_of(
    r"""says?; said; saying; tells?; told; telling; writes?; wrote; reads?; report*; according to; announc*; state[sd];
    stating; statement; declar*; argu(?:e|es|ed); suggest*; maintain(?:s|ed); believ*; convinced; thinks?; thought;
    swears?; swore; testif*; recall*; boast*; heard; ask*; wonder*; quot*; headline*; message*; article; sources?;
    apparently; (?:appears?|seems?|seemed|appeared) to; (?:video|photo|picture|image|clip|footage) show*"""
)
# What follows these is offered as fact.
VOUCHES = _any_of(
    r"""says?; said; tells?; told; add(?:s|ed); report(?:s|ed); announc*; state[sd]; confirm*; f(?:inds?|ound); show*;
    reveal*; conclu*; estimat*; indicat*; suggest*; note[sd]; explain*; agree*; admit*; acknowledg*; warn*; prove*;
    discover*; determin*; establish*; predict*; project*; sees?; saw; kn[eo]w*; means?; clear; true; fact; likely;
    evidence; consensus"""
)
_FALSITY = r"""false*; untrue; fake[sd]?; hoax*; myths?; bogus; fabricat*; debunk*; disprov*; baseless; groundless;
    unfounded; incorrect; pants on fire; (?:not|n't) true; no truth; (?:never|not|n't) happen*"""
FALSITY = _any_of(_FALSITY)
DENIAL = _any_of(
    _FALSITY
    + r"""; untruth*; phon(?:e?y); refut*; discredit*; den(?:y|ies|ied|ial|ying); unsubstantiated; unproven; unverified;
    unsupported; inaccura*; erroneous*; wrong(?:ly)?; mistaken*; misle(?:d|ad*); [md]isinform*; miscaption*; scam;
    misrepresent*; misquot*; misattribut*; misreport*; misconception*; misspoke; doctored; photoshop*; manipulated;
    deepfake*; ai.generated; generated (?:by|with) ai; staged; concoct*; invent(?:ed|ing); fiction*; satir*; parody;
    prank; spoof*; forge(?:d|ry); counterfeit*; fraudulent; fool(?:ed|ing); duped; tricked; exaggerat*; canard;
    nonsense; hogwash; (?:a|all|are|were|of) lies?; lied; liars?; made (?:it |this |that )?up(?! of); retract*; recant*;
    pinocchios; out of context; no (?:\w+ )?(?:evidence|proof|basis|records?|such|trace); from the truth;
    (?:not|n't|never|nor|neither|none|nothing|hardly|far from)(?: \w+){0,3} (?:true|truth|real|accurate|correct);
    (?:not|n't|never|none|nothing)(?: \w+){0,3} (?:genuine|authentic|the case|happen*|occur*|t(?:ake|ook|aken) place)"""
)
OBJECTION = _any_of(
    r"""however; actually; in (?:fact|reality|truth); the (?:truth|reality|facts); contrar*; contradict*; otherwise;
    opposite; reverse; instead; (?:something|somewhere) else; turn(?:s|ed) out; dismiss*; reject*; disput*;
    disagree*; doubt*; admit*; confess*; conced*; s[ck]eptic*; backtrack*; misunderst*; misread*; deleted; dubious;
    rebut*; correct(?:ion|ed); withdr[ae]w*; apolog*; error; mistake; joke; mix.?up; altered; edited; unrelated; nope;
    f[ae]lls? apart; imagin*; too good; (?:different|another) (?:story|picture|account|version)"""
)
CONTRAST = _any_of("but; yet; except; although; though")
NEGATION = _any_of("no; not; n't; never; none; nothing; nobody; neither; nor; cannot; without; zero")
# Words for a statement, or for checking one, and not for the world.
ABOUT_A_STATEMENT = _any_of(
    r"""claim*; rumou?r*; stor(?:y|ies); posts?; statement; assertion; allegation; account; quote; headline; caption;
    photo*; picture; image; video; clip; message; verdict; rating; rated?; conclusion; answer; facts?; evidence;
    records?; proof; confirm*; verif*; corroborat*; substantiat*; check*; believe; above; of the (?:kind|sort)"""
)
NAMES_A_STATEMENT = _any_of(
    r"(?:the|this|that|his|her|their) (?:\w+ )?(?:claim|rumou?r|story|tale|statement|assertion|allegation|account)s?"
)
CONFIRMS = _any_of("confirm*; true; correct; accurate; verified; genuine; corroborat*; borne out")
APPRAISES = re.compile(r"^\W*(?:the|this|that|it)(?: \w+){0,2} (?:is|was) (?:an?|all|just|only|pure)\b", re.IGNORECASE)
POINTS_BACK = re.compile(r"^\W*(?:\w+\W+){0,3}?(?:this|that|it|none|all of|no such)\b", re.IGNORECASE)
QUOTATION = re.compile(r"""(?:^|\s)["'](?=\w)[^"]{12}|^[^:]{1,80}:\s""")
