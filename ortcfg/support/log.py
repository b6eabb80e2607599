"""Messages, on the logger named `ortcfg`.

`logging` is imported only when there is something to say, because it adds 3% to a start.
"""

import sys

from ortcfg.support.forking import import_logging
from ortcfg.support.guest import print_line as print_line

_said: set[str] = set()
_only_to_stderr = False


def keep_to_standard_error() -> None:
    """For a program that did not ask for ortcfg: its own handlers may write to its output."""
    global _only_to_stderr
    _only_to_stderr = True


def warn(message: str) -> None:
    if _only_to_stderr:
        print_line(message)
    else:
        import_logging().getLogger("ortcfg").warning("%s", message)


def warn_once(message: str, topic: str | None = None) -> None:
    """Warn, unless this process has had the same warning, or one on the same `topic`."""
    topic = topic or message
    if topic not in _said:
        _said.add(topic)
        warn(message)


def wants_info() -> bool:
    # Nobody can have asked for INFO lines without importing `logging`.
    if _only_to_stderr or "logging" not in sys.modules:
        return False
    logging = import_logging()
    return bool(logging.getLogger("ortcfg").isEnabledFor(logging.INFO))


def info(message: str) -> None:
    import_logging().getLogger("ortcfg").info("%s", message)
