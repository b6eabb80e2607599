"""The facts of the machine that this process runs on."""

import os

from ortcfg.machine import processor
from ortcfg.machine.cpus import cpus_here
from ortcfg.machine.facts import Machine
from ortcfg.machine.huge_pages import huge_pages_here


def this_machine() -> Machine:
    names = sorted(name for name in os.environ if name.startswith(("ORT_", "MLAS_")))
    return Machine(
        cpus=cpus_here(),
        is_x86=processor.is_x86(),
        features=" ".join(processor.features()),
        block_layout=processor.block_layout(),
        huge_pages=huge_pages_here(),
        variables={name: os.environ.get(name, "") for name in names},
    )
