"""The runtime's telemetry, which only a variable stops, and only if it is set before the start."""

import os

from ortcfg.machine.facts import TELEMETRY_SWITCH


def switch_off() -> None:
    os.putenv(TELEMETRY_SWITCH, "1")  # This leaves os.environ as the user had it.
