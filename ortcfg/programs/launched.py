"""The start of a program below `ortcfg run`, once it has imported `onnxruntime`."""

from ortcfg.profiles.imposed import handed_down
from ortcfg.programs import hook
from ortcfg.support.log import print_line


def start() -> None:
    try:
        choice = handed_down()
    except Exception as error:  # Another release of ortcfg may have written the variable.
        print_line(f"This process runs without the profile, which it cannot read: {error}")
        return
    if choice:
        hook.wrap()
