"""magika, with the model of its wheel."""

import numpy as np
from magika import Magika

CONTENT = b"".join(b"def f%d(x):\n    return x + %d\n\n\n" % (n, n) for n in range(60))


def load():
    model = Magika()

    def request():
        result = model.identify_bytes(CONTENT)
        return [np.array(str(result.output.label)), np.array(result.score)]

    return request
