"""What the untrained default model makes of documents as people have them."""

import random

import pytest

from multicheck import Pair
from multicheck.schema import Label, LoadedPair, Side

pytestmark = pytest.mark.pretrained

CLAIM = "The ferry to Norby was cancelled."
EVIDENCE = "High winds forced the company to cancel the Norby ferry."
FILLER = [
    "Shares in the chip maker rose after strong quarterly results.",
    "The orchestra will tour four cities in the spring.",
    "A late goal gave the visitors their first win of the season.",
    "Researchers described a new kind of beetle in a journal.",
    "The central bank left interest rates where they were.",
]
NEWS = " ".join(FILLER * 4)


@pytest.fixture
def verdict_on(ready_made):
    return lambda document, claim=CLAIM: ready_made.verify([Pair(claim=claim, document=document)])[0]


@pytest.mark.parametrize("document", [*FILLER[:3], NEWS, ""])
def test_unrelated_evidence_is_insufficient(verdict_on, document):
    assert verdict_on(document).label is Label.INSUFFICIENT_TEXT


def test_an_uncalibrated_refutation_is_flagged(verdict_on):
    verdict = verdict_on("The ferry to Norby sailed on time and was not cancelled.")
    assert (verdict.label, verdict.needs_review) == (Label.REFUTE, True)


@pytest.mark.parametrize(
    "document",
    [
        EVIDENCE,
        "Officials said the ferry to Norby was cancelled. No one was hurt.",
        f"{NEWS} The ferry to Norby was cancelled, a spokesman said. {NEWS}",
    ],
)
def test_ordinary_news_supports_without_a_flag(verdict_on, document):
    verdict = verdict_on(document)
    assert (verdict.label, verdict.needs_review) == (Label.SUPPORT_TEXT, False)


@pytest.mark.parametrize(
    "document",
    [
        "A viral post says the ferry to Norby was cancelled. This is false.",
        "Was the ferry to Norby cancelled? No.",
        '"The ferry to Norby was cancelled," the mayor said. Records show otherwise.',
        "A steward said the ferry to Norby was cancelled. She's lying.",
        "The ferry to Norby was cancelled. Witnesses contradict this version of events.",
        f"{CLAIM} {NEWS} None of this ever took place.",
        f"This story is made up. {NEWS} {CLAIM}",
        f"{CLAIM} {NEWS} The ferry to Norby was not cancelled.",
    ],
)
def test_a_debunk_is_never_an_unflagged_support(verdict_on, document):
    verdict = verdict_on(document)
    assert verdict.label is not Label.SUPPORT_TEXT or verdict.needs_review


def test_an_outright_denial_refutes_and_is_shown(verdict_on):
    verdict = verdict_on(f"{CLAIM} That is false.")
    assert verdict.label is Label.REFUTE
    assert [passage.text for passage in verdict.passages] == [CLAIM, "That is false."]


@pytest.mark.parametrize(
    "document",
    [
        "The bridge is closed. Rumours of a collapse are false.",
        f"The bridge is closed, police posted on Twitter. {NEWS} Some say the mayor will resign. That is not true.",
    ],
    ids=["near", "far"],
)
def test_a_denial_of_something_else_flags_and_does_not_refute(verdict_on, document):
    verdict = verdict_on(document, claim="The bridge is closed.")
    assert (verdict.label, verdict.needs_review) == (Label.SUPPORT_TEXT, True)


@pytest.mark.parametrize(("text", "flagged"), [("", True), (EVIDENCE, False)])
def test_illegible_ocr_is_flagged_when_it_was_all_the_evidence(ready_made, text, flagged):
    [verdict] = ready_made.judge([LoadedPair("0", Side(CLAIM), Side(text, ocr="tHe f3rrY s4nK"))])
    assert verdict.needs_review is flagged
    assert any("hard to read" in warning for warning in verdict.warnings) is flagged


def test_one_sentence_is_found_deep_in_a_huge_document(verdict_on):
    verdict = verdict_on(f"{NEWS} " * 1200 + EVIDENCE + f" {NEWS}" * 200)
    assert (verdict.label, verdict.passages[0].text) == (Label.SUPPORT_TEXT, EVIDENCE)
    assert verdict.passages[0].start > 1_300_000


@pytest.mark.parametrize(
    "before", ["🚢👩‍👩‍👧 Wow.", "Fish &amp; chips&#33;", "\u200fمرحبا بالعالم.", "नमस्ते दुनिया।", "a\x00b."]
)
def test_offsets_point_into_the_original_text(verdict_on, before):
    document = f"{before}\r\n{EVIDENCE} {before}"
    passage = verdict_on(document).passages[0]
    assert document[passage.start : passage.end] == passage.text == EVIDENCE


@pytest.mark.parametrize(
    "document",
    [
        EVIDENCE.upper(),
        EVIDENCE.replace(" ", "&nbsp;"),
        EVIDENCE.replace(" the", "\x00the"),
        f"{NEWS} {EVIDENCE} {NEWS}".replace(".", "").lower(),
    ],
    ids=["capitals", "entities", "NUL", "no punctuation"],
)
def test_the_form_of_the_text_does_not_hide_the_evidence(verdict_on, document):
    assert verdict_on(document).label is Label.SUPPORT_TEXT


def test_another_language_is_flagged(verdict_on):
    verdict = verdict_on("Die Kapelle spielt am Sonntag auf dem Marktplatz.")
    assert verdict.needs_review
    assert any("English" in warning for warning in verdict.warnings)


def test_a_screenshot_can_be_the_claim_and_a_picture_the_evidence(ready_made):
    document = Side(f"{NEWS} The Norby ferry is blue. The Norby ferry is old. The Norby ferry is big.", ocr=EVIDENCE)
    [verdict] = ready_made.judge([LoadedPair("0", Side("", ocr=CLAIM.upper()), document)])
    assert (verdict.label, verdict.passages[0].source) == (Label.SUPPORT_TEXT, "document_ocr")


def test_neither_order_nor_batch_size_moves_a_probability(ready_made, examples):
    pairs = [example.pair for example in examples[:10]]
    pairs += [LoadedPair(f"extra {n}", Side(CLAIM), Side(f"{EVIDENCE} {' '.join(FILLER[:n])}")) for n in range(4)]
    alone = {pair.id: ready_made.judge([pair])[0] for pair in pairs}
    for verdict in ready_made.judge(random.Random(0).sample(pairs, len(pairs))):
        assert verdict.probabilities == pytest.approx(alone[verdict.id].probabilities, abs=1e-4)
