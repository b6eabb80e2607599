"""The start of a program below `ortcfg run`, once it has imported `onnxruntime`."""

from ortcfg.launch import hook
from ortcfg.profiles.chosen import handed_down
from ortcfg.support.guest import print_line, raise_if_the_programs


def apply_profile() -> None:
    try:
        handed_down()
    except Exception as error:  # Another release of ortcfg may have written the variable.
        raise_if_the_programs(error)
        print_line(f"This process runs without the profile, which it cannot read: {error}")
        return
    hook.wrap(is_at_import=True)
