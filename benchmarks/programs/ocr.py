"""rapidocr, with the three models of its wheel, on one small page."""

from pathlib import Path

import cv2
import numpy as np
import rapidocr

MODELS = Path(rapidocr.__file__).parent / "models"
LINES = ("Invoice 2041", "Three boxes of nails", "Total 18.50")


def page():
    image = np.full((240, 520, 3), 255, np.uint8)
    for row, line in enumerate(LINES):
        cv2.putText(image, line, (20, 60 + 70 * row), cv2.FONT_HERSHEY_SIMPLEX, 1.2, (0, 0, 0), 2)
    return image


def load():
    # Without their paths, it would try to download the models.
    paths = {
        f"{task.title()}.model_path": str(next(MODELS.glob(f"*_{task}_*.onnx")))
        for task in ("det", "cls", "rec")
    }
    engine, image = rapidocr.RapidOCR(params=paths | {"Global.log_level": "error"}), page()

    def request():
        result = engine(image)
        return [np.array(result.txts), np.array(result.scores), result.boxes]

    return request
