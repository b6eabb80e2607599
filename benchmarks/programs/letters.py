"""rapidocr on six pages of text. Each request reads them all."""

import textwrap

import numpy as np

from benchmarks.programs import pages
from benchmarks.programs.texts import SENTENCES


def load():
    lines = textwrap.wrap(" ".join(SENTENCES), 30)
    images = [pages.page(lines[7 * n : 7 * n + 7], 640 + 32 * n) for n in range(6)]
    engine = pages.engine()
    return lambda: [np.array(["\n".join(engine(image).txts) for image in images])]
