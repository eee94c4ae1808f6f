"""RapidOCR: PaddleOCR's small models on ONNX Runtime. Their weights are in the wheel, so nothing is downloaded."""

import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from rapidocr import RapidOCR

from multicheck.ocr.engine import OcrUnavailableError, shrunk
from multicheck.ocr.layout import Piece

GLANCE_PIXELS = 640 * 480
LOWEST_SCORE = 0.5
_STRIDE = 32  # the detector's sides are multiples of this
_OWN_CODES = {"ch_sim": "ch", "ch_tra": "chinese_cht", "ja": "japan"}


class RapidEngine:
    def __init__(self, languages: Sequence[str]) -> None:
        threads = os.environ.get("OMP_NUM_THREADS", "")
        self._ocr = RapidOCR(
            params={
                "Global.log_level": "error",
                "Global.use_cls": False,  # it turns upside-down lines, and images are upright
                "Global.use_rec": False,  # a call only detects: lines are then cut from the larger image
                "Global.use_preprocess_img": False,
                "Global.use_vertical_padding": False,
                "Det.limit_type": "min",
                "Det.limit_side_len": _STRIDE,  # by default, every small photo is enlarged to 736
                "Rec.rec_batch_num": 1,  # a batch is padded to its longest line
                "EngineConfig.onnxruntime.intra_op_num_threads": int(threads) if threads.isdecimal() else -1,
            }
        )
        model = self._ocr.cfg.Rec
        known = RapidOCR.list_supported_langs("rec", model.ocr_version, model.model_type)
        if unknown := [language for language in languages if _OWN_CODES.get(language, language) not in known]:
            raise OcrUnavailableError(
                f"RapidOCR cannot read {', '.join(map(repr, unknown))}. It reads Latin scripts (en, de, es, ...), "
                "ch_sim, ch_tra and ja. For other scripts, set MULTICHECK_OCR_ENGINE=easyocr."
            )

    def find(self, image: Image.Image) -> list[Piece]:
        boxes = self._detect(image, GLANCE_PIXELS)
        if not len(boxes):
            return []
        lines = self._ocr.recognize_txt(self._ocr.crop_text_regions(_bgr(image), boxes))
        found = zip(lines.txts, boxes, lines.scores, strict=True)
        return [Piece.at(text, box) for text, box, score in found if score >= LOWEST_SCORE]

    def _detect(self, image: Image.Image, pixels: int) -> NDArray[np.float32]:
        """[N, 4, 2] corners of lines in the image, found in a copy with at most this many pixels."""
        small = shrunk(image, pixels)
        boxes = self._ocr(_bgr(small)).boxes
        if boxes is None:
            return np.empty((0, 4, 2), np.float32)
        return np.asarray(boxes * np.divide(image.size, small.size), np.float32)


def _bgr(image: Image.Image) -> NDArray[np.uint8]:
    return np.ascontiguousarray(np.asarray(image)[..., ::-1])
