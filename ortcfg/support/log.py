"""Messages, on the logger named `ortcfg`.

`logging` is imported only when there is something to say, because it adds 3% to a start.
"""

import sys
from typing import Any

from ortcfg.support.forking import import_logging

_said: set[str] = set()
_only_to_stderr = False


def keep_to_standard_error() -> None:
    """For a program that did not ask for ortcfg: its own handlers may write to its output."""
    global _only_to_stderr
    _only_to_stderr = True


def warn(message: str) -> None:
    _logger().warning("%s", message)


def warn_once(message: str, topic: str | None = None) -> None:
    """Warn, unless this process has had the same warning, or one on the same `topic`."""
    topic = topic or message
    if topic not in _said:
        _said.add(topic)
        warn(message)


def wants_info() -> bool:
    # Nobody can have asked for INFO lines without importing `logging`.
    return "logging" in sys.modules and _logger().isEnabledFor(import_logging().INFO)


def info(message: str) -> None:
    _logger().info("%s", message)


def print_line(message: str) -> None:
    """Write to standard error, whatever the logger's level is."""
    if sys.stderr is not None:
        sys.stderr.write(f"ortcfg: {message}\n")


def _logger() -> Any:
    logging = import_logging()
    logger = logging.getLogger("ortcfg")
    if _only_to_stderr and logger.propagate:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("ortcfg: %(message)s"))
        handler.setLevel(logging.WARNING)
        logger.addHandler(handler)
        logger.propagate = False
    return logger
