"""Reading the text in images."""

from multicheck.ocr.settings import OcrSettings

__all__ = ["OcrSettings"]
