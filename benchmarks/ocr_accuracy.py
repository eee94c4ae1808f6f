"""Word F1 and processor time of an OCR engine, on images with known text.

    python benchmarks/ocr_accuracy.py transcriptions.jsonl [--engine easyocr] [--limit 10]

Each line is {"image": PATH, "text": ...}, with the path relative to the file.
"""

import argparse
import json
import re
import time
from collections import Counter
from pathlib import Path
from statistics import mean

from multicheck.ocr import Ocr, OcrSettings


def word_f1(read: str, truth: str) -> float:
    found, wanted = (Counter(re.findall(r"\w+", text.lower())) for text in (read, truth))
    return 2 * (found & wanted).total() / (found.total() + wanted.total()) if found or wanted else 1.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcriptions", type=Path)
    parser.add_argument("--engine", default="rapidocr")
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()

    rows = [json.loads(line) for line in arguments.transcriptions.read_text("utf-8").splitlines()][: arguments.limit]
    ocr = Ocr(OcrSettings(engine=arguments.engine), on_disk=False)
    ocr.load()
    start = time.process_time()
    texts = [ocr.read((arguments.transcriptions.parent / row["image"]).read_bytes()) for row in rows]
    seconds = (time.process_time() - start) / len(rows)
    score = mean(word_f1(text, row["text"]) for text, row in zip(texts, rows, strict=True))
    print(f"{arguments.engine}: word F1 {score:.3f} on {len(rows)} images, {seconds * 1000:.0f} ms of CPU each")


if __name__ == "__main__":
    main()
