import io
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from multicheck import limits
from multicheck.data.images import DECODES_AT_ONCE, decode
from multicheck.errors import MultiCheckError, TooLargeError
from tests.image_cases import bomb, card, cases, encoded, refused, shapes


@pytest.mark.parametrize("name", cases())
def test_a_variant_shows_what_its_twin_shows(name):
    case = cases()[name]
    picture = decode(case.variant)
    assert (picture.mode, picture.info) == ("RGB", {})
    assert np.abs(np.asarray(picture, float) - np.asarray(decode(case.twin))).mean() < 2


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_plain_file_gives_exactly_pillows_pixels(format):
    data = encoded(Image.fromarray(np.random.default_rng(0).integers(0, 256, (90, 70, 3), np.uint8)), format)
    assert decode(data).tobytes() == Image.open(io.BytesIO(data)).convert("RGB").tobytes()


def test_dark_and_light_text_on_one_transparent_image_both_stay_visible():
    image = card(mode="RGBA", paper=(0, 0, 0, 0))
    image.alpha_composite(card(mode="RGBA", ink="white", paper=(255, 255, 255, 0), at=(24, 100)))
    assert decode(encoded(image)).getpixel((0, 0)) == (128, 128, 128)


@pytest.mark.parametrize("name", refused())
def test_a_file_that_is_no_image_is_reported_as_what_it_is(name):
    data, words = refused()[name]
    with pytest.raises(MultiCheckError, match=words):
        decode(data)


@pytest.mark.parametrize("size", [(11_000, 11_000), (60_000, 60_000), (1, limits.IMAGE_SIDE + 1)])
def test_a_bomb_is_refused_from_its_header(size):
    with pytest.raises(TooLargeError):  # it holds one pixel, so decoding it would say "truncated"
        decode(bomb(*size))


def test_too_many_bytes_are_refused():
    with pytest.raises(TooLargeError, match="bytes"):
        decode(encoded(card()) + bytes(limits.IMAGE_BYTES))


def test_only_a_few_images_are_decoded_at_once(monkeypatch):
    entered, go, real_open = threading.Semaphore(0), threading.Event(), Image.open

    def held_open(*arguments, **options):
        entered.release()
        go.wait()
        return real_open(*arguments, **options)

    files = [encoded(card())] * 32
    monkeypatch.setattr(Image, "open", held_open)
    with ThreadPoolExecutor(len(files)) as pool:
        pictures = pool.map(decode, files)
        try:
            assert all(entered.acquire(timeout=60) for _ in range(DECODES_AT_ONCE))
            assert not entered.acquire(timeout=0.2)
        finally:
            go.set()
        assert [picture.size for picture in pictures] == [card().size] * len(files)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(sorted(cases())), st.integers(0, 400), st.integers(0, 255))
def test_a_corrupt_byte_gives_a_picture_or_our_error(name, position, value):
    data = bytearray(cases()[name].variant)
    data[position % len(data)] = value
    try:
        mode = decode(bytes(data)).mode
    except MultiCheckError:
        return
    assert mode == "RGB"


def test_every_case_passes_through_predict(tmp_path, tiny_bundle):
    good = cases() | shapes()
    files = {name: (case.file_name, case.variant) for name, case in good.items()}
    files |= {f"{name} twin": (f"{name} twin.png", case.twin) for name, case in cases().items()}
    files |= {name: (f"{name}.jpg", data) for name, (data, _) in refused().items()}
    with (tmp_path / "table.jsonl").open("w") as table:
        for name, (file_name, data) in files.items():
            (tmp_path / file_name).write_bytes(data)
            row = {"id": name, "claim": "It is closed.", "document": "A bridge is closed.", "claim_image": file_name}
            print(json.dumps(row), file=table)

    command = ["predict", "table.jsonl", "--out", "out.jsonl", "--model", tiny_bundle]
    done = subprocess.run([sys.executable, "-m", "multicheck", *command], cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 1, done.stderr
    assert "Warning" not in done.stderr
    verdicts = {row["id"]: row for row in map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines())}
    assert {name: verdicts[name]["claim_ocr"] for name in good} == {name: case.text for name, case in good.items()}
    for name in cases():
        assert verdicts[name]["probabilities"] == pytest.approx(verdicts[f"{name} twin"]["probabilities"], abs=0.01)
    for name, (_, words) in refused().items():
        assert words in verdicts[name]["error"]
