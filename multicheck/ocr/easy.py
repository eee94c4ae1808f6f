"""EasyOCR: the paper's engine, and the one for most scripts. It runs on a GPU where there is one."""

import warnings
from collections.abc import Sequence

import easyocr
import numpy as np
from easyocr.config import all_lang_list
from filelock import FileLock
from PIL import Image

from multicheck.errors import suggest
from multicheck.home import home
from multicheck.ocr.engine import OcrUnavailableError, is_page
from multicheck.ocr.layout import Piece

PHOTO_CANVAS = 640  # the longest side that the detector sees
PAGE_CANVAS = 1600

# EasyOCR pins memory even without a GPU.
warnings.filterwarnings("ignore", message=".*'pin_memory' argument is set as true")


class EasyEngine:
    def __init__(self, languages: Sequence[str]) -> None:
        for language in languages:
            if language not in all_lang_list:
                raise OcrUnavailableError(f"EasyOCR has no language {language!r}. {suggest(language, all_lang_list)}")
        try:
            # On first use it downloads its weights, through a temporary file of fixed name.
            with FileLock(home("locks") / "easyocr.lock"), warnings.catch_warnings(action="ignore"):
                self._reader = easyocr.Reader(list(languages), gpu=True, verbose=False)
        except ValueError as error:
            raise OcrUnavailableError(f"EasyOCR cannot read these languages together: {error}") from error
        except OSError as error:
            raise OcrUnavailableError(
                f"EasyOCR could not get its weights ({error}). Put them in the folder 'model' under "
                "EASYOCR_MODULE_PATH, or set MULTICHECK_OCR_ENGINE=rapidocr, which needs no download."
            ) from error

    def find(self, image: Image.Image) -> list[Piece]:
        # Always an array: given a string, EasyOCR opens any path or URL.
        found = self._reader.readtext(np.asarray(image), canvas_size=PAGE_CANVAS if is_page(image) else PHOTO_CANVAS)
        return [Piece.at(text, box) for box, text, _ in found]
