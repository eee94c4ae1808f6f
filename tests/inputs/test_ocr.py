import shutil
import subprocess
import sys
from importlib.resources import files

import pytest
from PIL import Image

from multicheck.errors import MultiCheckError
from multicheck.ocr import Ocr, OcrSettings, OcrUnavailableError
from multicheck.ocr.layout import Piece, in_reading_order
from tests.image_cases import TEXT, card, encoded, shapes

SENTENCE = "The council said that the bridge will open again in March"


@pytest.fixture(scope="module")
def rapid():
    return Ocr(OcrSettings(), on_disk=False)


@pytest.mark.parametrize(("size", "font_size"), [((1920, 1080), 14), ((2560, 1440), 16), ((600, 40), 16)])
def test_small_print_in_a_screenshot_is_read(rapid, size, font_size):
    assert rapid.read(encoded(card(SENTENCE, size=size, font_size=font_size, at=(20, 10)))) == SENTENCE


def test_each_line_of_a_tall_screenshot_is_read_once_and_in_order(rapid):
    image = Image.new("RGB", (400, 2600), "white")
    lines = [f"Report {number}" for number in range(10, 30)]
    for position, line in enumerate(lines):  # every fifth lies across a seam between tiles
        image.paste(card(line, size=(400, 50), at=(20, 5)), (0, 103 + 128 * position))
    assert rapid.read(encoded(image)).splitlines() == lines


def test_a_text_is_cached_by_content_and_settings(empty_home):
    image = encoded(card())
    assert Ocr(OcrSettings()).read(image) == TEXT
    later, other = Ocr(OcrSettings()), Ocr(OcrSettings(languages=("en", "de")))
    assert later.read(image) == other.read(image) == TEXT
    assert later._engine is None
    assert other._engine is not None


def test_the_service_cache_leaves_nothing_on_disk(empty_home):
    assert Ocr(OcrSettings(), on_disk=False).read(encoded(card())) == TEXT
    assert not empty_home.exists()


def test_a_script_that_rapidocr_cannot_read_points_to_easyocr():
    with pytest.raises(OcrUnavailableError, match=r"'hi'.*easyocr"):
        Ocr(OcrSettings(languages=("en", "ja", "hi"))).load()


def test_the_environment_overrides_a_bundles_settings(monkeypatch):
    monkeypatch.setenv("MULTICHECK_OCR_ENGINE", "EasyOCR")
    monkeypatch.setenv("MULTICHECK_OCR_LANGUAGES", "hi, en")
    assert OcrSettings().overridden() == OcrSettings(engine="easyocr", languages=("hi", "en"))
    monkeypatch.setenv("MULTICHECK_OCR_ENGINE", "tesseract")
    with pytest.raises(MultiCheckError, match="rapidocr or easyocr"):
        OcrSettings().overridden()


OFFLINE_READER = """
import sys
from multicheck.ocr import Ocr, OcrSettings, OcrUnavailableError

def no_network(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit("the engine reached for the network")

sys.addaudithook(no_network)
engine, *paths = sys.argv[1:]
ocr = Ocr(OcrSettings(engine=engine))
for path in paths:
    print(repr(ocr.read(open(path, "rb").read())))
try:
    Ocr(OcrSettings(engine=engine, languages=("english",))).load()
except OcrUnavailableError as error:
    print(error)
"""


@pytest.mark.parametrize("engine", ["rapidocr", "easyocr"])
def test_an_engine_reads_quietly_with_no_network(engine, tmp_path, empty_home, monkeypatch):
    shutil.copytree(files("easyocr_en_models") / "models", tmp_path / "easyocr" / "model")
    monkeypatch.setenv("EASYOCR_MODULE_PATH", str(tmp_path / "easyocr"))  # read once, when EasyOCR is imported
    (tmp_path / "card").write_bytes(encoded(card()))
    (tmp_path / "sliver").write_bytes(shapes()["2-by-6000"].variant)
    command = [sys.executable, "-c", OFFLINE_READER, engine, tmp_path / "card", tmp_path / "sliver"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stderr == ""
    text, nothing, refusal = done.stdout.splitlines()
    assert (text, nothing) == (repr(TEXT), "''")
    assert "'english'" in refusal


def piece(text, left, top, width=200):
    return Piece(text, left, top, left + width, top + 20)


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        ([piece("closed", 210, 0), piece("is not", 0, 3)], "is not closed"),
        ([piece("was not", 0, 0), piece("closed", 0, 22), piece("Photo", 0, 90)], "was not closed\nPhoto"),
        (
            [piece("he said", 0, 0), piece("she said", 300, 0), piece("it was", 0, 22), piece("it wasn't", 300, 22)],
            "he said it was\nshe said it wasn't",
        ),
        (
            [piece("New cases", 0, 0), piece("120", 300, 0), piece("New deaths", 0, 22), piece("3", 300, 22)],
            "New cases 120\nNew deaths 3",
        ),
        ([piece("مغلق", 0, 0), piece("الجسر", 210, 0)], "الجسر مغلق"),
    ],
    ids=["a row", "paragraphs", "columns", "a table", "right to left"],
)
def test_text_comes_in_reading_order(pieces, text):
    assert in_reading_order(pieces) == in_reading_order(pieces[::-1]) == text
