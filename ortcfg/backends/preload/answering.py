"""The planner's side of its conversation with the preloaded library: one question, one answer."""

import hashlib
import os
import signal
import time
from contextlib import suppress
from typing import BinaryIO

from xxhash import xxh64

from ortcfg.backends.preload.facts import facts_from
from ortcfg.backends.preload.lines import decoded, encoded
from ortcfg.backends.preload.planning import plan_for
from ortcfg.backends.preload.plans import (
    Line,
    dependency_lines,
    plan_lines,
    report_line,
    step_lines,
)
from ortcfg.cache.folder import CacheFolder
from ortcfg.cache.sealing import sealed_with
from ortcfg.errors import OrtcfgError, is_wrong_on_this_cpu
from ortcfg.plan.facts import Facts
from ortcfg.plan.planner.environment import pool_steps
from ortcfg.profiles.chosen import ChosenProfile
from ortcfg.profiles.resolved import Resolved
from ortcfg.support.dependencies import MODEL_BYTES, Dependencies

_SECONDS_FOR_A_BUILD = 900
_END = ("end",)


def answer(
    channel: BinaryIO, key: bytes, model_bytes: bytes, variable: str, store: str, library: str
) -> None:
    """Plan, store the plan, and send it.

    Args:
        channel: It leads to the program.
        key: The lines of the facts.
        model_bytes: The model, unless it has a path.
        variable: The profile, as it is handed down.
        store: The cache's folder.
        library: The path of the program's runtime.
    """
    # The program may have gone, and then nobody would end a planner that hangs.
    signal.alarm(_SECONDS_FOR_A_BUILD + 60)
    profile, asked = ChosenProfile.from_variable(variable), decoded(key)
    facts = facts_from(asked, model_bytes)

    def send(*lines: Line) -> None:
        channel.write(encoded(lines))
        channel.flush()

    def say_busy() -> None:
        send(("patience", _SECONDS_FOR_A_BUILD))

    lines: list[Line] = []
    only_now: list[Line] = []
    with Dependencies() as dependencies:
        try:
            if "pools" in asked:
                is_pinned = asked["pools"] == [["pinned"]]
                lines += _pool_lines(Resolved.of(profile), facts, is_pinned)
            else:
                plan = plan_for(profile, facts, library, say_busy)
                lines += plan_lines(plan, facts)
                only_now.append(report_line("first_report", plan, facts, plan.described["cache"]))
        except OrtcfgError as error:
            lines.append(("failure", str(error).rstrip("."), is_wrong_on_this_cpu(error)))
    if any(kind == "state" for kind, _ in dependencies.answers):
        say_busy()  # Those files are about to be hashed.
    conditions = dependency_lines(dependencies)
    lines += conditions or ()
    content = model_bytes if (MODEL_BYTES, "") in dependencies.answers else None
    is_lasting = conditions is not None and dependencies.until > time.time()
    if not (is_lasting and _store(store, key, content, lines)):
        only_now += [("unstored",), *([("depends_on_content",)] if content else [])]
    send(*lines, *only_now, _END)


def _pool_lines(profile: Resolved, facts: Facts, is_pinned: bool) -> list[Line]:
    steps = pool_steps(profile.settings, facts, is_pinned)
    threads = sum(step[2][0] - 1 for step in steps if step[1].endswith("NumThreads"))
    return [
        *step_lines(steps),
        ("threads", threads if threads >= facts.machine.cpus.on_host else 0),
    ]


def _store(folder: str, key: bytes, content: bytes | None, lines: list[Line]) -> bool:
    """A plan that has looked into a model's bytes is kept under their hash."""
    records = {key: lines}
    if content:
        with_hash = key + encoded([("content", xxh64(content).hexdigest())])
        records = {with_hash: lines, key: [("needs_content",)]}
    with suppress(OSError):
        cache = CacheFolder.of(folder).open()
        for facts, record in records.items():
            secret = hashlib.blake2b(facts).digest()
            name = hashlib.blake2b(secret, digest_size=16).hexdigest()
            path = os.path.join(folder, "records", name[:2], name)
            cache.write_record(path, sealed_with(secret, encoded([*record, _END])))
        return True
    return False
