"""rapidocr on three pages of different sizes, one for each request."""

from itertools import cycle

import cv2
import numpy as np

from benchmarks.programs import ocr

LINES = ("Invoice 2041", "Three boxes of nails", "A saw and two planes", "Total 118.50", "Paid")


def page(lines, width):
    image = np.full((30 + 70 * len(lines), width, 3), 255, np.uint8)
    for row, line in enumerate(lines):
        cv2.putText(image, line, (20, 60 + 70 * row), cv2.FONT_HERSHEY_SIMPLEX, 1.2, (0, 0, 0), 2)
    return image


def engine():
    # Without their paths, it would try to download the models.
    paths = {
        f"{task.title()}.model_path": str(next(ocr.MODELS.glob(f"*_{task}_*.onnx")))
        for task in ("det", "cls", "rec")
    }
    return ocr.rapidocr.RapidOCR(params=paths | {"Global.log_level": "error"})


def load():
    read = engine()
    pages = cycle([page(LINES[:3], 520), page(LINES, 560), page(LINES[1:], 600)])
    return lambda: [np.array(read(next(pages)).txts)]
