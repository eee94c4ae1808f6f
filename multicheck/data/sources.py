"""A source (a web page or a PDF) as a document: its main text, and its lead image if it has one."""

import re
import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from urllib.parse import urljoin

import filetype
import pypdfium2
import trafilatura

from multicheck import limits
from multicheck.data.fetch import is_url
from multicheck.data.web import Download
from multicheck.errors import MultiCheckError, TooLargeError

_PDFIUM = threading.Lock()  # PDFium crashes if two threads use it, even on different files
_LEAD_IMAGE = (
    "//meta[@property='og:image' or @name='og:image']/@content",
    "//meta[@name='twitter:image' or @property='twitter:image']/@content",
    "(//article//img | //main//img)[not(@width < 200 or @height < 100)]/@src[not(starts-with(., 'data:'))]",
)


@dataclass(frozen=True, slots=True)
class Article:
    """`image_url` is always an http(s) URL: a page must not be able to name a file on this machine."""

    text: str
    image_url: str | None = None


def extract(source: Download) -> Article:
    """Read a source by its content, whatever its name. One with no text is an error: it is no evidence either way."""
    if len(source.data) > limits.SOURCE_BYTES:
        raise TooLargeError(f"The file is larger than the limit of {limits.SOURCE_BYTES:,} bytes.")
    kind = filetype.guess(source.data)
    if kind is None:
        return _page(source)
    if kind.extension == "pdf":
        return _pdf(source.data)
    advice = "Give it as the document's image." if kind.mime.startswith("image/") else "Give a web page or a PDF."
    raise MultiCheckError(f"This is a file of type {kind.mime}. {advice}")


def _page(source: Download) -> Article:
    tree = trafilatura.load_html(source.data)
    if tree is None:
        raise MultiCheckError("This is neither a web page nor a PDF. Give plain text as the document.")
    image_url = _first_url([link for query in _LEAD_IMAGE for link in tree.xpath(query)], source.url or "")
    # Finding no article, trafilatura settles for any text, such as a menu or "You need to enable JavaScript".
    for furniture in tree.xpath("//noscript | //nav | //footer[not(ancestor::article)]"):
        furniture.drop_tree()
    text = trafilatura.extract(tree, include_comments=False)
    if not text:
        raise MultiCheckError(
            "The page has no text to read. It may need JavaScript or a login: paste its text instead."
        )
    return Article(text, image_url)


def _first_url(links: list[str], base: str) -> str | None:
    for link in filter(None, map(str.strip, links)):
        with suppress(ValueError):
            if is_url(url := urljoin(base, link)):
                return url
    return None


def _pdf(data: bytes) -> Article:
    try:
        with _PDFIUM, closing(pypdfium2.PdfDocument(data)) as pdf:
            text = _pdf_text(pdf)
    except pypdfium2.PdfiumError as error:
        raise MultiCheckError(f"The PDF is damaged or needs a password. {error}") from error
    if not text:
        raise MultiCheckError("The PDF has no text to read. If it is a scan, give its page as the document's image.")
    return Article(text)


def _pdf_text(pdf: pypdfium2.PdfDocument) -> str:
    if len(pdf) > limits.SOURCE_PAGES:
        raise TooLargeError(f"The PDF has {len(pdf):,} pages. The limit is {limits.SOURCE_PAGES:,}.")
    pages, length = [], 0
    for page in pdf:
        with closing(page):
            pages.append(page.get_textpage().get_text_bounded())
        length += len(pages[-1])
        if length > limits.TEXT_CHARACTERS:
            raise TooLargeError(f"The PDF has more than the limit of {limits.TEXT_CHARACTERS:,} characters.")
    return _unwrapped("\n".join(pages))


def _unwrapped(text: str) -> str:
    """A PDF breaks lines at the margin. Keep only the breaks that end a sentence, and mend hyphenated words."""
    lines = (line.strip() for line in re.sub("[\x02\ufffe]", "", text).splitlines())  # PDFium's marks for a hyphen
    return re.sub(r"(?<![.!?:。।])\n", " ", "\n".join(filter(None, lines)))
