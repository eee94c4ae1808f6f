"""Edited reposts are known by their geometry, whatever the image encoder makes of them."""

import io
from dataclasses import replace

import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps
from skimage import data

from multicheck.cache import Cache
from multicheck.model import copies
from multicheck.model.bundle import build
from multicheck.schema import LoadedPair, Side

ORIGINAL, OTHER = (Image.fromarray(photo()).resize((600, 480)) for photo in (data.astronaut, data.coffee))


def saved(picture, kind="JPEG"):
    file = io.BytesIO()
    picture.save(file, kind)
    return file.getvalue()


def captioned(picture):
    picture = picture.copy()
    pen = ImageDraw.Draw(picture)
    pen.rectangle((0, 410, 600, 480), fill="navy")
    pen.text((20, 420), "BREAKING: minister resigns", font=ImageFont.load_default(42), fill="white")
    return picture


def pair_of(claim, document):
    return LoadedPair("0", Side("A claim.", claim), Side("A claim.", document))


@pytest.mark.parametrize(
    "edit",
    [
        lambda picture: picture.crop((100, 40, 520, 400)),
        lambda picture: picture.resize((150, 120)),
        lambda picture: picture.rotate(8),
        lambda picture: ImageEnhance.Brightness(picture.convert("L")).enhance(1.3),
        lambda picture: ImageOps.expand(picture, 70, "black"),
        ImageOps.mirror,
        captioned,
    ],
)
def test_an_edited_repost_is_a_copy_of_its_original_alone(edit):
    repost = saved(edit(ORIGINAL))
    assert copies.is_copy(repost, saved(ORIGINAL))
    assert not copies.is_copy(repost, saved(OTHER))


def test_a_shared_caption_makes_no_copy():
    assert not copies.is_copy(saved(captioned(ORIGINAL)), saved(captioned(OTHER)))


@pytest.mark.parametrize("size", [(1, 1), (2, 6000), (300, 300)])
def test_a_picture_with_no_corners_is_no_copy(size):
    blank = saved(Image.new("RGB", size, "white"), "PNG")
    assert not copies.is_copy(blank, saved(ORIGINAL))
    assert not copies.is_copy(saved(ORIGINAL), blank)


def test_both_answers_are_cached(empty_home, monkeypatch):
    pairs = [pair_of(saved(ImageOps.mirror(ORIGINAL)), image) for image in (saved(ORIGINAL), saved(OTHER), None)]
    cache = Cache("features", 10**8)
    assert [copies.has_copy(pair, cache) for pair in pairs] == [True, False, False]
    monkeypatch.delattr(copies, "is_copy")
    assert [copies.has_copy(pair, cache) for pair in pairs] == [True, False, False]


def test_a_copy_is_alike_at_a_cosine_where_another_photo_is_not(tiny_default):
    repost = pair_of(saved(ImageOps.mirror(ORIGINAL)), saved(ORIGINAL))
    lookalike = replace(repost, document=Side("A claim.", saved(OTHER)))
    verdicts = build(tiny_default.changed({"image_threshold": 1, "copy_bonus": 1})).judge([repost, lookalike])
    odds = [(v.probabilities["Support_Multimodal"], v.probabilities["Support_Text"]) for v in verdicts]
    assert [alike > unlike for alike, unlike in odds] == [True, False]
