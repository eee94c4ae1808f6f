"""Reading the text in images. An engine is imported only when it is first needed."""

from multicheck.ocr.cached import Ocr
from multicheck.ocr.engine import OcrUnavailableError
from multicheck.ocr.settings import OcrSettings

__all__ = ["Ocr", "OcrSettings", "OcrUnavailableError"]
