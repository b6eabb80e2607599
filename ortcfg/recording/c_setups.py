"""Completing what the preloaded library has noted of a setup, which a program must not wait for."""

import hashlib
import re
from pathlib import Path

from ortcfg.backends.preload.calls import program_options
from ortcfg.model.source import Model
from ortcfg.plan.planner.program import read_program, why_program_is_not_cached
from ortcfg.recording.fields import Damaged
from ortcfg.recording.layout import CSetup, Setup
from ortcfg.recording.stamps import stamps_since
from ortcfg.recording.stored import stored_options


def completed(noted: CSetup, folder: Path) -> Setup:
    """The setup, as the files of the recording in this folder and of its program are now."""
    try:
        program = program_options(noted.calls, [name for [name] in noted.provider_libraries])
        options, own_settings = stored_options(program), read_program(program).settings.plain()
        callers = [name for [name] in noted.callers]
    except (ValueError, LookupError):
        raise Damaged("a setup's options have an unknown call") from None
    if not re.fullmatch(r"[0-9a-f]+", noted.name) or "\0" in (noted.path or ""):
        raise Damaged("a setup names no model")
    setup = Setup(
        path=noted.path,
        size=noted.size,
        modified=noted.modified,
        sha256=None,
        opened_by=callers[0] if callers else "the program",
        callers=sorted(callers),
        options=options,
        own_settings=own_settings,
        why_not_cached=why_program_is_not_cached(program, None),
        providers=list(program.available_providers),
        described=noted.described,
        names_profile=False,
        is_from_c=True,
    )
    content = None
    if noted.path is None:
        setup = setup._replace(stored_as=noted.name)
        if (folder / setup.stored_file).is_file():
            content = (folder / setup.stored_file).read_bytes()
        # A model that found no room has no known hash, and must still be told from others.
        sha256 = (
            Model(content).sha256() if content else hashlib.sha256(noted.name.encode()).hexdigest()
        )
        setup = setup._replace(sha256=sha256)
    return setup._replace(files=stamps_since(noted.opened, setup, noted.path or content or b""))
