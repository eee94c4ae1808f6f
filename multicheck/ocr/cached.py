"""Text from the bytes of an image, read once."""

import threading
from importlib.metadata import version

from cachetools import LRUCache

from multicheck import environment
from multicheck.cache import Cache, digest
from multicheck.data import images
from multicheck.ocr import engine
from multicheck.ocr.settings import OcrSettings

REVISION = "4"  # raise it with any change, here or in decoding, that alters the text
DISK_BYTES = 1_000_000_000
MEMORY_BYTES = 32_000_000
_LIBRARIES = {"rapidocr": ["rapidocr", "openvino"], "easyocr": ["easyocr"]}


class _InMemory:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: LRUCache[str, bytes] = LRUCache(MEMORY_BYTES, getsizeof=lambda text: len(text) + 400)

    def get(self, key: str) -> bytes | None:
        with self._lock:
            return self._entries.get(key)

    def put(self, key: str, value: bytes) -> None:
        with self._lock:
            self._entries[key] = value


class Ocr:
    """Reads images with the engine that the settings name. Threads may share one, and take turns at the engine.

    Texts are cached by the image's content: under `MULTICHECK_HOME`, or with `on_disk=False` in this process alone.
    """

    def __init__(self, settings: OcrSettings, *, on_disk: bool = True) -> None:
        self.settings = settings
        exact = environment.asked_runtime() != "auto"
        versions = map(version, _LIBRARIES[settings.engine])
        self.fingerprint = digest(REVISION, settings.model_dump_json(), *versions, str(exact))
        self._cache = Cache("ocr", DISK_BYTES) if on_disk else _InMemory()
        self._lock = threading.RLock()
        self._engine: engine.Engine | None = None

    def load(self) -> engine.Engine:
        """Start the engine, as the first image that is not in the cache would."""
        with self._lock:
            if self._engine is None:
                self._engine = _start(self.settings)
            return self._engine

    def read(self, image: bytes) -> str:
        key = digest(self.fingerprint, image)
        text = self._cache.get(key)
        if text is None:
            with self._lock:
                text = self._cache.get(key)  # a viral image arrives many times at once
                if text is None:
                    picture = images.decode(image)
                    text = engine.read(self.load(), picture).encode()
                    self._cache.put(key, text)
        return text.decode()


def _start(settings: OcrSettings) -> engine.Engine:
    environment.configure()
    # Imported here: EasyOCR brings in torch, and most pairs need only one engine or none.
    if settings.engine == "easyocr":
        from multicheck.ocr.easy import EasyEngine

        return EasyEngine(settings.languages)
    from multicheck.ocr.rapid import RapidEngine

    return RapidEngine(settings.languages)
