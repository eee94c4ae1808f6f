"""From a pair as a user gives it to what a model takes. Training, batch jobs and the service all come this way."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice

from multicheck import limits
from multicheck.data import images
from multicheck.data.fetch import Fetcher
from multicheck.data.web import Download
from multicheck.errors import DeadLinkError, MultiCheckError, TooLargeError
from multicheck.ocr import Ocr, OcrSettings, OcrUnavailableError
from multicheck.schema import LoadedPair, Pair, Side

THREADS = 8
LOOK_AHEAD = 32

Gathered = tuple[Pair, list[str]]


class Loader:
    """Loads a local user's pairs: files, saved downloads and the OCR cache on disk are all in reach."""

    def __init__(self, ocr: OcrSettings) -> None:
        self._fetcher = Fetcher()
        self._ocr = Ocr(ocr)

    def load(self, pair: Pair, *, lenient: bool = False, save: bool = False) -> LoadedPair:
        """`gather`, then OCR where it is due, then `assemble`."""
        return self._read(*gather(pair, self._fetcher, lenient=lenient, save=save))

    def load_all(
        self, pairs: Iterable[Pair], *, lenient: bool = False, save: bool = False
    ) -> Iterator[LoadedPair | MultiCheckError]:
        """Each pair or its error, in order. An OCR engine that cannot start is no pair's fault, and is raised."""
        fetcher, pool = Fetcher(), ThreadPoolExecutor(THREADS, thread_name_prefix="gather")
        started = (pool.submit(gather, pair, fetcher, lenient=lenient, save=save) for pair in pairs)
        try:
            ahead = deque(islice(started, LOOK_AHEAD))
            while ahead:
                yield self._outcome(ahead.popleft())
                ahead.extend(islice(started, 1))
        finally:
            fetcher.close()
            pool.shutdown(wait=False, cancel_futures=True)

    def _outcome(self, gathered: Future[Gathered]) -> LoadedPair | MultiCheckError:
        try:
            return self._read(*gathered.result())
        except OcrUnavailableError:
            raise
        except MultiCheckError as error:
            return error

    def _read(self, pair: Pair, warnings: list[str]) -> LoadedPair:
        return assemble(pair, {side: self._ocr.read(image) for side, image in ocr_due(pair).items()}, warnings)


def gather(pair: Pair, fetcher: Fetcher, *, lenient: bool = False, save: bool = False) -> Gathered:
    """The pair with its source in the document and its images as bytes that decode, and warnings of what was lost.

    A dead link costs the pair its image; any other fault is an error. Training has two options: `lenient` makes every
    fault in an image a warning, and `save` keeps downloads, so that a resumed job sees the same images.
    """
    for field in ("claim", "document", "claim_ocr", "document_ocr"):
        _check_length(getattr(pair, field) or "", field)
    if not pair.has_claim:
        raise MultiCheckError("There is no claim. Give its text, or an image of it.", "claim")

    warnings: list[str] = []

    def image(field: str, content: str | bytes | None, *, forgiving: bool = lenient) -> bytes | None:
        try:
            with _blaming(field):
                if isinstance(content, str):
                    return fetcher.image(content, save=save)
                if content is not None:
                    images.check(content)
                return content
        except MultiCheckError as error:
            if not (forgiving or isinstance(error, DeadLinkError)):
                raise
            warnings.append(f"{error} The image was left out.")
            return None

    claim_image = image("claim_image", pair.claim_image)
    document_image = image("document_image", pair.document_image)
    document = pair.document
    if pair.source is not None:
        text, lead_image = _read_source(pair.source, fetcher)
        document = f"{document}\n\n{text}" if document.strip() else text
        _check_length(document, "source")
        if pair.document_image is None:  # the page chose this image, so its faults are not the user's
            document_image = image("document_image", lead_image, forgiving=True)
    update = {"claim_image": claim_image, "document": document, "document_image": document_image, "source": None}
    return pair.model_copy(update=update), warnings


def ocr_due(pair: Pair) -> dict[str, bytes]:
    """The images of a gathered pair whose text was not given, by side: "claim" or "document"."""
    sides = {"claim": (pair.claim_image, pair.claim_ocr), "document": (pair.document_image, pair.document_ocr)}
    return {side: image for side, (image, text) in sides.items() if isinstance(image, bytes) and text is None}


def assemble(pair: Pair, read: Mapping[str, str], warnings: Sequence[str]) -> LoadedPair:
    """A gathered pair, with what OCR read for the sides in `ocr_due`."""
    claim = _side(pair.claim, pair.claim_image, pair.claim_ocr or read.get("claim", ""))
    document = _side(pair.document, pair.document_image, pair.document_ocr or read.get("document", ""))
    if not (claim.text.strip() or claim.image or claim.ocr.strip()):
        raise MultiCheckError(
            " ".join(["There is no claim: it has no text, and its image is lost.", *warnings]), "claim"
        )
    return LoadedPair(pair.id or "", claim, document, tuple(warnings))


def _side(text: str, image: str | bytes | None, ocr: str) -> Side:
    assert not isinstance(image, str), "gather() comes first"
    return Side(text, image, ocr)


def _read_source(source: str | bytes, fetcher: Fetcher) -> tuple[str, str | None]:
    from multicheck.data import sources  # trafilatura is slow to import, and most pairs have no source

    with _blaming("source"):
        content = fetcher.open(source, limits.SOURCE_BYTES) if isinstance(source, str) else Download(source)
        article = sources.extract(content)
    return article.text, article.image_url


def _check_length(text: str, field: str) -> None:
    if len(text) > limits.TEXT_CHARACTERS:
        raise TooLargeError(f"The text has {len(text):,} characters. The limit is {limits.TEXT_CHARACTERS:,}.", field)


@contextmanager
def _blaming(field: str) -> Iterator[None]:
    try:
        yield
    except MultiCheckError as error:
        raise type(error)(error.message, field) from error
