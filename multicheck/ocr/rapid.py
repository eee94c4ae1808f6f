"""RapidOCR: PaddleOCR's small models on OpenVINO. Their weights are in the wheel, so nothing is downloaded."""

import math
import os
from collections.abc import Sequence
from typing import cast
from unittest.mock import patch

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from rapidocr import EngineType, RapidOCR
from rapidocr.ch_ppocr_det import TextDetOutput

from multicheck.environment import asked_runtime
from multicheck.ocr.engine import CLOSE_PIXELS, OcrUnavailableError, is_page, shrunk
from multicheck.ocr.layout import Piece

GLANCE_PIXELS = 512 * 384
SMALL_PRINT = 12  # pixels of line height at the glance, under which lines get lost
LOWEST_SCORE = 0.5
_STRIDE = 32  # the detector's sides are multiples of this
_LINE_HEIGHT, _LINE_STEP = 48, 80  # the recogniser's height, and the step of the widths that it gets
_OWN_CODES = {"ch_sim": "ch", "ch_tra": "chinese_cht", "ja": "japan"}


class RapidEngine:
    def __init__(self, languages: Sequence[str]) -> None:
        self._ocr = RapidOCR(
            params={
                "Global.log_level": "error",
                "Global.use_cls": False,  # it turns upside-down lines, and images are upright
                "Global.use_rec": False,  # a call only detects: lines are then cut from the larger image
                "Global.use_preprocess_img": False,
                "Global.use_vertical_padding": False,
                "Det.limit_type": "min",
                "Det.limit_side_len": _STRIDE,  # by default, every small photo is enlarged to 736
                "Det.mean": [0.5],  # as for three channels, and NumPy broadcasts it five times as fast
                "Det.std": [0.5],
                "Det.box_thresh": 0.3,  # thin print scores low, and the recogniser drops what is no text
                "Rec.rec_batch_num": 1,  # a batch is padded to its longest line
                "Det.engine_type": EngineType.OPENVINO,
                "Rec.engine_type": EngineType.OPENVINO,
            }
        )
        model = self._ocr.cfg.Rec
        known = RapidOCR.list_supported_langs("rec", model.ocr_version, model.model_type)
        if unknown := [language for language in languages if _OWN_CODES.get(language, language) not in known]:
            raise OcrUnavailableError(
                f"RapidOCR cannot read {', '.join(map(repr, unknown))}. It reads Latin scripts (en, de, es, ...), "
                "ch_sim, ch_tra and ja. For other scripts, set MULTICHECK_OCR_ENGINE=easyocr."
            )
        # RapidOCR compiles each model at its first input, and has no setting for the precision.
        blank = np.zeros((_STRIDE, _STRIDE, 3), np.uint8)
        with patch(
            "rapidocr.inference_engine.openvino.device_config.CPUConfig.get_config", lambda _: _openvino_settings()
        ):
            self._ocr(blank)
            self._ocr.recognize_txt([blank])

    def find(self, image: Image.Image) -> list[Piece]:
        boxes = self._boxes(image)
        if not len(boxes):
            return []
        lines = self._ocr.recognize_txt(list(map(_widened, self._ocr.crop_text_regions(_bgr(image), boxes))))
        found = zip(lines.txts or (), boxes, lines.scores, strict=True)
        return [Piece.at(text, box) for text, box, score in found if score >= LOWEST_SCORE]

    def _boxes(self, image: Image.Image) -> NDArray[np.float32]:
        """Detection costs by the pixel. A glance does for photos and memes; small print needs a close look."""
        if not is_page(image):
            boxes = self._detect(image, GLANCE_PIXELS)
            scale = (GLANCE_PIXELS / (image.width * image.height)) ** 0.5
            heights = np.linalg.norm(boxes[:, 3] - boxes[:, 0], axis=1) * scale
            if scale >= 1 or not len(boxes) or heights.min() >= SMALL_PRINT:
                return boxes
        return self._detect(image, CLOSE_PIXELS)

    def _detect(self, image: Image.Image, pixels: int) -> NDArray[np.float32]:
        """[N, 4, 2] corners of lines in the image, found in a copy with at most this many pixels."""
        small = shrunk(image, pixels)
        # Padded to the stride, or RapidOCR would stretch it. The detector also misses a line that fills the height.
        rows, columns = (max(-side % _STRIDE, 4 * _STRIDE - side) for side in (small.height, small.width))
        padded = np.pad(_bgr(small), ((0, rows), (0, columns), (0, 0)), mode="edge")
        boxes = cast(TextDetOutput, self._ocr(padded)).boxes
        if boxes is None:
            return np.empty((0, 4, 2), np.float32)
        return np.asarray(boxes * np.divide(image.size, small.size), np.float32)


def _openvino_settings() -> dict[str, object]:
    """bfloat16 where OpenVINO would choose it, and never the float16 that it would choose on ARM."""
    import openvino as ov  # not before `environment.configure` has turned its telemetry off

    native = ov.Core().get_property("CPU", "INFERENCE_PRECISION_HINT") == ov.Type.bf16
    threads = os.environ.get("OMP_NUM_THREADS", "")
    return {
        "INFERENCE_PRECISION_HINT": "bf16" if native and asked_runtime() == "auto" else "f32",
        "INFERENCE_NUM_THREADS": int(threads) if threads.isdecimal() else 0,
        "ENABLE_CPU_PINNING": False,
    }


def _widened(line: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Padded with grey, as RapidOCR pads, to one of a few widths. OpenVINO compiles kernels for each."""
    width = math.ceil(_LINE_HEIGHT * line.shape[1] / line.shape[0])
    scaled = cv2.resize(line, (width, _LINE_HEIGHT))
    return np.pad(scaled, ((0, 0), (0, -width % _LINE_STEP), (0, 0)), constant_values=128)


def _bgr(image: Image.Image) -> NDArray[np.uint8]:
    return np.ascontiguousarray(np.asarray(image)[..., ::-1])
