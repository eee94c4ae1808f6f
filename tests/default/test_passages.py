import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multicheck.model.augmentation import misread
from multicheck.model.debunks import Doubt, Surroundings
from multicheck.model.language import is_foreign
from multicheck.model.passages import MAX_CHARACTERS, readable, shortlist, split
from multicheck.ocr.quality import legible


def passages(text):
    return [text[start:end] for start, end in split(text)]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.one_of(st.text(), st.sampled_from([". ", "\n", "?", "word " * 150, "x" * 700]))).map("".join))
def test_passages_are_short_and_leave_out_no_letter(text):
    spans = split(text)
    assert all(0 < end - start <= MAX_CHARACTERS for start, end in spans)
    covered = {place for start, end in spans for place in range(start, end)}
    assert all(place in covered for place, character in enumerate(text) if character.isalpha())


def test_abbreviations_numbers_and_wrapped_lines_end_no_sentence():
    first, second = "Dr. J. Okafor of the U.S. team ran 3.5 km\nwithout a stop.", '"Is that all?"'
    assert passages(f"{first} {second}\nA heading\nपुल बंद है। हाँ") == [first, second, "A heading", "पुल बंद है।", "हाँ"]


@pytest.mark.parametrize("newline", ["\n", " \r\n"])
@pytest.mark.parametrize(
    "lines",
    [
        ("The inquiry could not establish that", "John Smith was in Paris on Monday."),
        ("Exports fell by", "12%"),
        ("If the wind drops,", "Norby will reopen."),
    ],
)
def test_a_line_that_stops_mid_phrase_goes_on_unless_a_blank_line_follows(lines, newline):
    assert passages(newline.join(lines)) == [newline.join(lines)]
    assert passages((2 * newline).join(lines)) == list(lines)


def test_a_sentence_that_runs_on_from_a_teaser_is_also_read_alone():
    text = "More on this and other stories of the week, including The ferry sank."
    assert passages(text) == [text, "The ferry sank."]


def test_the_encoders_get_plain_text():
    assert readable("Fish &amp; chips\x00cost\u00a0“less” at the cafe\u0301") == 'Fish & chips cost "less" at the café'
    assert readable("THE FERRY SANK") == "The ferry sank"


def test_the_first_cut_prefers_rare_words_of_the_claim():
    texts = ["The town met."] * 50 + ["Ferries were late."] + ["The town slept."] * 50
    assert shortlist("The town has a ferry, or two ferries.", texts, 1) == [50]


@pytest.mark.parametrize("text", ["The ferry leaves at 10:30am.", "FLOOD WARNING", "The mayor's t0wn hall", "पुल बंद है"])
def test_the_ocr_gate_passes_words(text):
    assert legible(text)


@pytest.mark.parametrize(
    "text",
    ["McConnell resigns", "DeSantis quits", "YouTube bans TikTok", "G20 summit", "5G causes COVID19", "MPs ban iPhone"],
)
def test_the_ocr_gate_passes_names_with_inner_capitals_or_digits(text):
    assert legible(text)


@pytest.mark.parametrize("text", ["", "|| ~~", "xQ7 rrrn 1I1l vB", "tHe f3rrY s4nK"])
def test_the_ocr_gate_stops_scraps(text):
    assert not legible(text)


def test_misread_text_differs_and_stays_legible():
    text = "The harbour reopened on Monday after the storm. " * 10
    noisy = misread(text, random.Random(0))
    assert noisy != text
    assert legible(noisy)


@pytest.mark.parametrize("text", ["Die Fähre ist heute gesunken.", "El puente está cerrado.", "पुल बंद है।", "桥已关闭"])
def test_other_languages_are_noticed(text):
    assert is_foreign(text)


@pytest.mark.parametrize("text", ["", "1984", "Rain.", "Xi Jinping met Emmanuel Macron.", "THE FERRY SANK 🚢 #fähre"])
def test_short_english_is_not_foreign(text):
    assert not is_foreign(text)


@pytest.mark.parametrize(
    ("claim", "document", "doubt"),
    [
        ("The ferry sank.", "Officials said the ferry sank. No one was hurt.", Doubt.NONE),
        ("The ferry video is fake.", "The ferry video is fake.", Doubt.NONE),
        ("The ferry sank.", "Posts claim the ferry sank.", Doubt.QUESTIONED),
        ("The ferry sank.", "My uncle has got it into his head that the ferry sank.", Doubt.QUESTIONED),
        ("The ferry sank.", "The ferry sank? Read on.", Doubt.QUESTIONED),
        ("The ferry sank.", "A sailor said the ferry sank. It didn't.", Doubt.QUESTIONED),
        ("The ferry captain was charged.", "The ferry captain was charged. He denies it.", Doubt.QUESTIONED),
        ("The ferry did not sink.", "Some say it sank. The ferry did not sink. The story is false.", Doubt.QUESTIONED),
        ("The ferry sank.", "The ferry sank. That is false.", Doubt.DENIED),
        ("The ferry sank.", f"Posts claim the ferry sank. {'Tea was served. ' * 99}Verdict: false.", Doubt.QUESTIONED),
        ("The ferry sank.", "Posts claim the ferry sank. Verdict: false.", Doubt.DENIED),
        ("The ferry sank.", "The ferry sank. Rumours of a fire are false.", Doubt.QUESTIONED),
        ("The ferry sank.", "The ferry sank, police posted. Some say Bo quit. That is not true.", Doubt.QUESTIONED),
    ],
)
def test_a_repeated_claim_is_doubted_as_far_as_its_setting_warrants(claim, document, doubt):
    texts = passages(document)
    position = next(place for place, text in enumerate(texts) if "ferry" in text)
    assert Surroundings(claim, texts).examine(position, {}).doubt is doubt
