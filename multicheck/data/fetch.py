"""The one way from a location (a path, a URL, a `data:` URI or a storage URI) to bytes."""

import re
from functools import cached_property
from pathlib import Path
from urllib.request import DataHandler, Request

import fsspec

from multicheck import limits
from multicheck.cache import Cache, digest
from multicheck.data import images, web
from multicheck.data.hosts import Hosts
from multicheck.data.web import Download
from multicheck.errors import DeadLinkError, MultiCheckError, TooLargeError

SAVED_BYTES = 100_000_000_000  # Factify 2's 100,000 images, at a megabyte each

# fsspec knows more, but in those (ftp, sftp, chains with "::") a table's cell would choose the host to connect to.
STORAGE_SCHEMES = ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss", "hf", "file", "memory")

_SCHEME = re.compile(r"data(?=:)|[a-z][a-z0-9+.-]+(?=://)", re.IGNORECASE)


def _scheme(location: str) -> str:
    match = _SCHEME.match(location)
    return match[0].lower() if match else ""


def is_url(location: str) -> bool:
    return _scheme(location) in ("http", "https")


def is_path(location: str) -> bool:
    return not _scheme(location)


class Fetcher:
    """Reads locations within the limits. Threads may share one.

    `trusted=False` is for locations that strangers send: it takes only http(s) URLs and `data:` URIs, tries a URL
    once, and neither reads nor writes the disk.
    """

    def __init__(self, *, trusted: bool = True) -> None:
        self._trusted = trusted
        self._hosts = Hosts()

    def get(self, location: str) -> bytes:
        """The bytes at an image's location. A URL whose image was saved is not asked again."""
        if self._trusted and is_url(location) and (saved := self._saved.get(digest(location))):
            return saved
        return self.open(location, limits.IMAGE_BYTES).data

    def image(self, location: str, *, save: bool = False) -> bytes:
        """Like `get`, for bytes that are known to decode. With `save`, a download is kept for later runs."""
        data = self.get(location)
        try:
            images.check(data)
        except MultiCheckError as error:
            if is_url(location) and not isinstance(error, TooLargeError):  # many hosts answer 200 with an error page
                raise DeadLinkError(f"The link gave no image. {error}") from error
            raise
        if save and self._trusted and is_url(location) and not self.is_saved(location):
            self._saved.put(digest(location), data)
        return data

    def is_saved(self, url: str) -> bool:
        return digest(url) in self._saved

    def open(self, location: str, max_bytes: int) -> Download:
        """What is at a location now."""
        if is_url(location):
            return (self._hosts.download if self._trusted else web.download)(location, max_bytes)
        if _scheme(location) == "data":
            data = _inline(location)
        elif self._trusted:
            data = _stored(location, max_bytes + 1)
        else:
            raise MultiCheckError("Give an upload, a data: URI or an http(s) URL. Files on the server are not read.")
        if len(data) > max_bytes:
            raise TooLargeError(f"The file is larger than the limit of {max_bytes:,} bytes.")
        return Download(data)

    def close(self) -> None:
        """Stop waiting for busy hosts, in every thread."""
        self._hosts.close()

    @cached_property
    def _saved(self) -> Cache:
        return Cache("downloads", SAVED_BYTES)


def _inline(uri: str) -> bytes:
    try:
        data: bytes = DataHandler().data_open(Request(uri)).read()
    except ValueError as error:
        raise MultiCheckError("The data: URI is malformed. It should be data:image/png;base64,...") from error
    return data


def _stored(location: str, count: int) -> bytes:
    """The first `count` bytes of a file, here or on object storage."""
    name = repr(location[:300])
    try:
        if is_path(location):
            file = Path(location).expanduser().open("rb")
        elif _scheme(location) in STORAGE_SCHEMES and "::" not in location:
            store, path = fsspec.url_to_fs(location)
            file = store.open(path, "rb")
        else:
            raise MultiCheckError(
                f"Cannot read {name}. Use a path, or one of http, https, {', '.join(STORAGE_SCHEMES)}."
            )
        with file:
            data: bytes = file.read(count)
    except FileNotFoundError as error:
        raise MultiCheckError(f"There is no file {name}.") from error
    except (OSError, ValueError, RuntimeError, ImportError) as error:  # fsspec's ImportError names what to install
        raise MultiCheckError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from error
    return data
