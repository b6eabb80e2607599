"""Tells the type of each file as it arrives, with magika. It knows nothing of ortcfg.

The tutorial records, tunes and ships it. The first modules of Python's own library stand for the
uploads, and one arrives every 50 ms.
"""

import sysconfig
import time
from collections import Counter
from pathlib import Path

from magika import Magika

magika = Magika()
labels: Counter[str] = Counter()
for upload in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))[:60]:
    labels[str(magika.identify_bytes(upload.read_bytes()).output.label)] += 1
    time.sleep(0.05)
print(dict(labels))
