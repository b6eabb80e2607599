"""What a file that is made for sharing may say of a program.

Arguments, config entries and provider options hold keys and passwords, and so may any message
that quotes them. The terminal and the recording are private, and show them all.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ortcfg.errors import MeasurementError, OrtcfgError
from ortcfg.recording.layout import Setup
from ortcfg.recording.reader import Recording
from ortcfg.settings.catalogue import CATALOGUE

LEFT_OUT = "..."


def program_name(command: Sequence[str]) -> str:
    """The name of this command's program, without its folder and its arguments."""
    return Path(command[0]).name


def failure_for_sharing(error: OrtcfgError) -> str:
    """Why a sample of a program failed, without anything that the program or the runtime said."""
    if isinstance(error, MeasurementError):
        # Each of these says in our own words what happened, and quotes only after a colon.
        return str(error).partition(": ")[0]
    return f"raised {type(error).__name__}"


def recording_for_sharing(recording: Recording) -> Recording:
    """A copy without those values, so that nothing which is made from it can show them."""
    command = recording.manifest.command
    shown = [program_name(command)] if command else []
    if len(command) > 1:
        shown.append(LEFT_OUT)
    words = list(map(_word_for_sharing, recording.manifest.profile_words))
    processes = [
        replace(process, setups=[_setup_for_sharing(setup) for setup in process.setups])
        for process in recording.processes
    ]
    manifest = recording.manifest._replace(command=shown, profile_words=words)
    return replace(recording, manifest=manifest, processes=processes)


def _word_for_sharing(word: str) -> str:
    """An override of an unknown entry, or of providers' options, may spell a secret out."""
    key, _, value = word.partition("=")
    may_be_secret = "unchecked" in key or ("providers" in key and ":" in value) or "{" in value
    return f"{key}={LEFT_OUT}" if may_be_secret and not value.startswith("${oc.env:") else word


def _setup_for_sharing(setup: Setup) -> Setup:
    if setup.options is None:
        return setup
    entries = {
        key: text if key in CATALOGUE.settings else LEFT_OUT
        for key, text in setup.options.entries.items()
    }
    providers = {
        name: dict.fromkeys(given, LEFT_OUT) for name, given in setup.options.providers.items()
    }
    options = setup.options._replace(entries=entries, providers=providers)
    described = setup.described
    if described and options != setup.options:
        # The reason for a skipped key may be an error of the runtime, which quotes its options.
        reason = "the recording's summary.json says why"
        described = described | {"skipped": dict.fromkeys(described["skipped"], reason)}
    return setup._replace(options=options, described=described)
