"""Warnings, on the logger named `ortcfg`."""


def warn(message: str) -> None:
    import logging  # not before there is something to say: it is a twentieth of a start

    logging.getLogger("ortcfg").warning("%s", message)
