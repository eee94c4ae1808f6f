import io
from itertools import count, islice

import pypdfium2
import pytest
from matplotlib.figure import Figure

from multicheck import limits
from multicheck.data import web
from multicheck.data.fetch import Fetcher
from multicheck.errors import DeadLinkError, MultiCheckError, TooLargeError
from multicheck.loading import Loader, gather
from multicheck.ocr import OcrSettings, OcrUnavailableError
from multicheck.schema import Pair
from tests.image_cases import TEXT, card, encoded

IMAGE = encoded(card())
STORY = (
    "The old bridge was closed on Monday after the river rose by two metres overnight, the council said. "
    "Engineers will inspect its piers once the water has fallen, and buses will take the ring road until then. "
    "The owner of a café on the bank said that the water had never come so high in her thirty years there."
)


def page(image="", story=STORY):
    return (
        f"<html><head><meta property='og:image' content='{image}'></head><body><nav><a href='/'>Subscribe</a></nav>"
        f"<article><p>{story}</p></article><footer>Cookie policy</footer></body></html>"
    )


def pdf(*lines):
    figure, buffer = Figure(), io.BytesIO()
    for position, line in enumerate(lines):
        figure.text(0.1, 0.9 - 0.04 * position, line)
    figure.savefig(buffer, format="pdf")
    return buffer.getvalue()


@pytest.fixture
def loader(empty_home):
    return Loader(OcrSettings())


def test_ocr_runs_only_where_its_text_is_not_given(loader):
    loaded = loader.load(Pair(claim_image=IMAGE, document_image=IMAGE, document_ocr=""))
    assert (loaded.claim.ocr, loaded.document.ocr) == (TEXT, "")


def test_a_dead_link_costs_only_the_image(site, loader):
    loaded = loader.load(Pair(claim="c", claim_image=f"{site.url}/gone", document_image=site.serve("/a", b"<html>")))
    assert (loaded.claim.image, loaded.document.image) == (None, None)
    assert [warning.partition(":")[0] for warning in loaded.warnings] == ["claim_image", "document_image"]


def test_a_claim_that_was_only_a_dead_link_is_an_error(site, loader):
    with pytest.raises(MultiCheckError, match=r"no claim.*404"):
        loader.load(Pair(claim_image=f"{site.url}/gone", document="d"))


def test_a_missing_file_is_an_error_except_in_training(loader, tmp_path):
    pair = Pair(claim="c", document_image=tmp_path / "missing.jpg")
    with pytest.raises(MultiCheckError, match=r"^document_image: There is no file"):
        loader.load(pair)
    assert loader.load(pair, lenient=True).warnings[0].startswith("document_image: There is no file")


def test_a_link_is_asked_afresh_unless_training_saved_it(site, loader):
    pair = Pair(claim="c", claim_image=site.serve("/a", IMAGE), claim_ocr="")
    for save, asked in [(False, 1), (False, 2), (True, 3), (True, 3)]:
        assert loader.load(pair, save=save).claim.image == IMAGE
        assert len(site.asked) == asked


def test_text_past_the_limit_names_its_field(loader):
    with pytest.raises(TooLargeError, match=r"^document:"):
        loader.load(Pair(claim="c", document="x" * (limits.TEXT_CHARACTERS + 1)))


def test_an_endless_stream_is_loaded_in_order_with_errors_in_place(loader):
    pairs = (Pair(id=str(number), claim="" if number == 2 else "c") for number in count())
    outcomes = list(islice(loader.load_all(pairs), 100))
    assert outcomes.pop(2).field == "claim"
    assert [int(outcome.id) for outcome in outcomes] == [0, 1, *range(3, 100)]


def test_an_engine_that_cannot_start_stops_the_job():
    with pytest.raises(OcrUnavailableError):
        list(Loader(OcrSettings(languages=("hi",))).load_all([Pair(claim_image=IMAGE)], lenient=True))


def test_a_page_gives_its_story_and_its_lead_image(site):
    site.serve("/news/lead.png", IMAGE)
    site.serve("/news/a", page("lead.png").encode("cp1252"), headers={"Content-Type": "text/html; charset=cp1252"})
    short_link = site.serve("/short", status=301, headers={"Location": "/news/a"})
    pair, warnings = gather(Pair(claim="c", source=short_link), Fetcher(trusted=False))
    assert (pair.document, pair.document_image, warnings) == (STORY, IMAGE, [])


def test_what_the_user_gave_is_kept_beside_a_source(site):
    source = page(site.serve("/lead", encoded(card("other")))).encode()
    pair, _ = gather(Pair(claim="c", document="Notes.", document_image=IMAGE, source=source), Fetcher())
    assert (pair.document, pair.document_image, site.asked) == (f"Notes.\n\n{STORY}", IMAGE, [])


@pytest.mark.parametrize("link", ["{path}", "file://{path}", "private.png"])
def test_a_page_cannot_name_a_local_file(tmp_path, monkeypatch, link):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private.png").write_bytes(IMAGE)
    (tmp_path / "page.html").write_text(page(link.format(path=tmp_path / "private.png")), "utf-8")
    pair, _ = gather(Pair(claim="c", source="page.html"), Fetcher())
    assert (pair.document, pair.document_image) == (STORY, None)


def test_a_lead_image_obeys_the_address_rule(site, monkeypatch):
    monkeypatch.delenv(web.ALLOW_PRIVATE)
    pair, [warning] = gather(Pair(claim="c", source=page(site.serve("/lead", IMAGE)).encode()), Fetcher())
    assert (pair.document_image, site.asked) == (None, [])
    assert "not public" in warning


def test_a_pdfs_wrapped_lines_become_sentences():
    pair, _ = gather(Pair(claim="c", source=pdf("The bridge was not", "closed.", "It is open.")), Fetcher())
    assert pair.document == "The bridge was not closed.\nIt is open."


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (b"<html><body><noscript>Enable JavaScript.</noscript><script>go()</script></body></html>", "no text"),
        (b"<html><body><nav><a href='/'>Home</a></nav><footer>Cookies</footer></body></html>", "no text"),
        (pdf(), "no text"),
        (pdf("text")[:200], "damaged"),
        (IMAGE, "document's image"),
        (b"", "neither"),
    ],
    ids=["scripted page", "only a menu", "blank PDF", "truncated PDF", "image", "empty file"],
)
def test_a_source_with_no_text_is_an_error(source, words):
    with pytest.raises(MultiCheckError, match=f"^source: .*{words}"):
        gather(Pair(claim="c", source=source), Fetcher(), lenient=True)


def test_a_source_with_too_many_bytes_is_refused(site, tmp_path):
    data = page().encode().ljust(limits.SOURCE_BYTES + 1)
    (tmp_path / "page.html").write_bytes(data)
    for source in data, tmp_path / "page.html", site.serve("/page", data):
        with pytest.raises(TooLargeError, match=rf"^source: .*{limits.SOURCE_BYTES:,} bytes"):
            gather(Pair(claim="c", source=source), Fetcher())


def test_a_pdf_with_too_many_pages_is_refused():
    book, file = pypdfium2.PdfDocument.new(), io.BytesIO()
    for _ in range(limits.SOURCE_PAGES + 1):
        book.new_page(100, 100).close()
    book.save(file)
    with pytest.raises(TooLargeError, match=rf"^source: .*{limits.SOURCE_PAGES + 1:,} pages"):
        gather(Pair(claim="c", source=file.getvalue()), Fetcher())


def test_a_dead_source_is_an_error(site):
    with pytest.raises(DeadLinkError, match=r"^source: .*404"):
        gather(Pair(claim="c", source=f"{site.url}/gone"), Fetcher())
