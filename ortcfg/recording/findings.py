"""What is wrong with the way in which a program uses the runtime, and what to do about it.

A finding needs both a cause in the settings and a cost that is worth a user's attention.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from ortcfg.errors import PROVIDER_MISSING
from ortcfg.launch.preloading import why_out_of_reach
from ortcfg.plan.planner.decision import PROGRAM
from ortcfg.recording.config_entries import fault_of_entry
from ortcfg.recording.layout import Setup
from ortcfg.recording.pasting import shell_line
from ortcfg.recording.reader import Recording
from ortcfg.recording.usage import ModelUse, SessionUse, Usage, most_at_once
from ortcfg.settings.areas.graph import LEVEL
from ortcfg.settings.areas.model_files import SAVED_MODEL
from ortcfg.settings.areas.process import CACHE, POOL_THREADS, WORKERS
from ortcfg.settings.areas.threads import INTRA_THREADS, OWN_POOL, STOP_SPINNING
from ortcfg.settings.providers import KNOWN_PROVIDERS, short_name
from ortcfg.support.spelling import did_you_mean

_MIB = 2**20

# What a cost must reach to be reported.
_SPIN_SECONDS, _SPIN_SHARE = 0.05, 0.2  # The share is of the models' CPU time, spinning included.
_LOAD_SECONDS, _LOAD_SHARE = 0.1, 0.05  # The share is of the command's time.
_LONG_LOAD_SECONDS = 1.0  # This is slow however long the command ran.
_REOPENINGS = 2
_DUPLICATED_BYTES = 8 * _MIB


class Finding(NamedTuple):
    code: str
    message: str
    remedy: str
    overrides: tuple[str, ...] = ()  # those of the remedy, if that is an `ortcfg run` command


def findings_of(recording: Recording, usage: Usage) -> list[Finding]:
    """All that is wrong in this recording, which has this usage."""
    if not usage.models:
        # Where the recording stopped, a note says so, and nothing is known of the program.
        has_stopped = any(process.stopped for process in recording.processes)
        return [] if has_stopped else [_no_sessions(recording)]
    return [
        *_missing_providers(recording, usage),
        *_unknown_keys(usage),
        *_unused_rules(recording, usage),
        *_too_many_threads(recording, usage),
        *_idle_spinning(recording, usage),
        *_reopened(usage),
        *_duplicated_weights(recording, usage),
        *_slow_load(recording, usage),
    ]


def run_command(recording: Recording, overrides: Sequence[str]) -> str:
    """The command that runs this recording's program with its profile and these overrides."""
    manifest = recording.manifest
    keys = {override.partition("=")[0] for override in overrides}
    kept = [word for word in manifest.profile_words if word.partition("=")[0] not in keys]
    return shell_line(["ortcfg", "run", *kept, *overrides, "--", *manifest.command])


def _cured_by(
    recording: Recording, models: Sequence[ModelUse], code: str, message: str, *overrides: str
) -> Finding:
    """A finding about these models, whose remedy is these settings."""
    if any(session.setup.names_profile for model in models for session in model.sessions):
        lines = " and ".join(f"'{override.replace('=', ': ')}'" for override in overrides)
        return Finding(code, message, f"Add {lines} to the profile that the program names.")
    return Finding(code, message, run_command(recording, overrides), overrides)


def _names(models: Sequence[ModelUse]) -> str:
    names = [model.name for model in models[:3]]
    if len(models) > 3:
        names.append(f"{len(models) - 3} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _no_sessions(recording: Recording) -> Finding:
    if status := recording.manifest.status:
        message = f"The command ended with status {status}, and no session had opened by then."
        command = shell_line(recording.manifest.command)
        return Finding("no_sessions", message, f"See that it works by itself: {command}")
    others = "a runtime that is linked statically and stripped, or built for musl"
    if reason := why_out_of_reach():
        others = f"other languages than Python ({reason})"
    return Finding(
        "no_sessions",
        f"No ONNX Runtime session was seen. Out of reach are {others}; a Python before 3.10, or "
        "one with -E, -I or -S; and a process whose environment was cleared, as by sudo or docker.",
        "Make the program do some of its work, and put 'ortcfg record' directly in front of it.",
    )


def _missing_providers(recording: Recording, usage: Usage) -> Iterator[Finding]:
    missing: dict[str, dict[str, ModelUse]] = {}
    reasons: dict[str, dict[str, ModelUse]] = {}
    for model in usage.models:
        for setup in (session.setup for session in model.sessions):
            if reason := setup.report("skipped", {}).get("providers"):
                reasons.setdefault(reason, {})[model.name] = model
            # Where the profile chooses the providers, the program's own list does not count.
            if setup.options and _providers_are_the_programs(setup):
                for name in setup.options.providers.keys() - set(setup.providers):
                    missing.setdefault(name, {})[model.name] = model
    for name, models in sorted(missing.items()):
        first = next(iter(models.values()))
        message = (
            f"The program asked for {name}, and ran {_names(list(models.values()))} on "
            f"{', '.join(first.setup.providers)}."
        )
        yield Finding(PROVIDER_MISSING, message, _provider_remedy(recording, name))
    for reason, models in reasons.items():
        message = f"{_names(list(models.values()))} ran without the profile's provider: {reason}."
        remedy = f"Install the provider, or do without it: {_on_the_cpu(recording)}"
        yield Finding(PROVIDER_MISSING, message, remedy)


def _providers_are_the_programs(setup: Setup) -> bool:
    sources = setup.report("sources", None)
    return not isinstance(sources, dict) or sources.get("providers") in (None, str(PROGRAM))


def _on_the_cpu(recording: Recording) -> str:
    return run_command(recording, ["providers=[cpu]"])


def _provider_remedy(recording: Recording, name: str) -> str:
    known = [provider.long_name for provider in KNOWN_PROVIDERS.values()]
    if name not in known and (hint := did_you_mean(name, known, cutoff=0.85)):
        return f"{hint} Correct the name in the program's providers=[...]."
    if short_name(name) in ("cuda", "tensorrt"):
        return (
            "With an NVIDIA GPU: pip uninstall -y onnxruntime && pip install --force-reinstall "
            f"'onnxruntime-gpu[cuda,cudnn]'\n    Without one: {_on_the_cpu(recording)}"
        )
    return f"Install a build of the runtime that has it, or do without it: {_on_the_cpu(recording)}"


def _unknown_keys(usage: Usage) -> Iterator[Finding]:
    seen = set()
    for model in usage.models:
        for setup in (session.setup for session in model.sessions):
            for key, text in setup.options.entries.items() if setup.options else ():
                if (key, text) not in seen and (fault := fault_of_entry(key, text)):
                    message = (
                        f"{setup.opened_by} sets {key!r} to {text!r} for {model.name}, {fault[0]}."
                    )
                    yield Finding("unknown_key", message, fault[1])
                seen.add((key, text))


def _unused_rules(recording: Recording, usage: Usage) -> Iterator[Finding]:
    used = {rule for setup in recording.setups for rule in setup.report("rules", [])}
    for rule in recording.manifest.rules:
        if rule not in used:
            message = (
                f"The rule {rule} matched none of the program's models: {_names(usage.models)}."
            )
            yield Finding("unused_rule", message, rule_remedy(rule, usage.models[0].setup))


def rule_remedy(rule: str, setup: Setup) -> str:
    """What to do about a rule that matches nothing, with a match for this setup as the example."""
    match = f"{{opened_by: {setup.opened_by}}}"
    if setup.path:
        match = repr(setup.path.replace("\\", "/").rpartition("/")[2])
    return f"In the profile, remove models.{rule}, or give it a match such as: match: {match}"


def _threads(session: SessionUse) -> int:
    settings = session.setup.settings
    key = POOL_THREADS if settings.get(OWN_POOL) is False else INTRA_THREADS
    return int(settings.get(key) or session.process.start.default_threads)


def _called(model: ModelUse) -> list[SessionUse]:
    """An inherited session is left out, because its threads stayed in the parent."""
    return [session for session in model.loads if session.last_call is not None]


def _processes_at_once(usage: Usage) -> int:
    spans: dict[int, tuple[float, float]] = {}
    for session in (session for model in usage.models for session in model.sessions):
        if session.first_call is not None and session.last_call is not None:
            first, last = spans.get(id(session.process), (session.first_call, session.last_call))
            spans[id(session.process)] = (
                min(first, session.first_call),
                max(last, session.last_call),
            )
    return max(most_at_once(spans.values()), 1)


def _too_many_threads(recording: Recording, usage: Usage) -> Iterator[Finding]:
    processes = _processes_at_once(usage)
    # Processes that are pinned to different CPUs do not compete.
    rivals = max(processes // len({tuple(p.start.cpus) for p in recording.processes}), 1)

    def is_too_large(session: SessionUse) -> bool:
        return _threads(session) > max(session.process.start.cores // rivals, 1)

    models = [model for model in usage.models if any(map(is_too_large, _called(model)))]
    if not models:
        return
    worst = max((s for model in models for s in _called(model) if is_too_large(s)), key=_threads)
    where, overrides = "", [f"{INTRA_THREADS}=auto"]
    if rivals > 1:
        where = f" in each of {rivals} processes"
        overrides.append(f"{WORKERS}={rivals}")
    message = (
        f"{_names(models)} ran on {_threads(worst)} threads{where}, with "
        f"{worst.process.start.cores} core(s) to use. The threads wait for each other."
    )
    yield _cured_by(recording, models, "too_many_threads", message, *overrides)


def _spins(session: SessionUse) -> bool:
    settings = session.setup.settings
    return (
        _threads(session) > 1
        and settings.get(OWN_POOL) is not False
        and not settings.get(STOP_SPINNING)
        and settings.get("session.intra_op.allow_spinning", True)
        # To the runtime, any other spelling than "1" turns spinning off.
        and "unchecked.session.intra_op.allow_spinning" not in settings
    )


def _idle_spinning(recording: Recording, usage: Usage) -> Iterator[Finding]:
    models = [model for model in usage.models if any(map(_spins, _called(model)))]
    idle, working = sum(m.cpu_after_calls for m in models), sum(m.cpu for m in usage.models)
    if idle >= _SPIN_SECONDS and idle >= _SPIN_SHARE * (idle + working):
        message = (
            f"The idle threads of {_names(models)} spin between calls. The pauses took "
            f"{idle:.2f} s of CPU on other threads than the caller, and the calls {working:.2f} s."
        )
        yield _cured_by(recording, models, "idle_spinning", message, f"{STOP_SPINNING}=true")


def _reopenings(model: ModelUse) -> list[SessionUse]:
    """The sessions that took the place of an earlier one, which was never called again."""
    found = []
    opened = [session for session in model.sessions if session.start.cause == "opened"]
    for _, sessions in groupby(opened, lambda session: id(session.process)):
        for earlier, later in pairwise(sessions):
            done = earlier.closed if earlier.last_call is None else earlier.last_call
            if done is not None and done <= later.start.at + later.start.seconds:
                found.append(later)
    return found


def _reopened(usage: Usage) -> Iterator[Finding]:
    for model in usage.models:
        again = _reopenings(model)
        if len(again) >= _REOPENINGS:
            opener = again[0].setup.opened_by
            wasted = sum(session.start.seconds for session in again)
            message = (
                f"{opener} opened {model.name} {len(model.loads)} times, where one session in each "
                f"process would do. That took {wasted * 1000:,.0f} ms more."
            )
            remedy = (
                "Make the session, or the object that holds it, once, and keep it. For example, "
                "put @functools.cache on the function that makes it."
            )
            yield Finding("reopened", message, remedy)


def _cache_would_apply(setup: Setup) -> bool:
    return (
        setup.report("cache", "off") == "off"
        and not setup.why_not_cached
        and set(map(short_name, setup.providers)) <= {"cpu", "azure"}
        and not str(setup.path).endswith(".ort")
        and SAVED_MODEL not in setup.settings
    )


def _duplicated_weights(recording: Recording, usage: Usage) -> Iterator[Finding]:
    for model in usage.models:
        file = recording.file_of(model.setup)
        size = model.setup.size + (file.weights_size if file else 0)
        private = [session for session in model.loads if _cache_would_apply(session.setup)]
        # A program that replaces its session holds two for a moment, and that is `reopened`.
        replacing = set(map(id, _reopenings(model)))
        copies = most_at_once(
            (s.start.at, s.process.last_seen if s.closed is None else s.closed)
            for s in private
            if id(s) not in replacing or s.closed is None
        )
        if (copies - 1) * size >= _DUPLICATED_BYTES:
            processes = min(len({id(session.process) for session in private}), copies)
            where = f" in {processes} processes" if processes > 1 else ""
            message = (
                f"{copies} sessions{where} each held their own copy of the {size / _MIB:,.0f} MiB "
                f"of {model.name}. Sessions that load it from the cache share one."
            )
            yield _cured_by(recording, [model], "duplicated_weights", message, f"{CACHE}=true")


def _slow_load(recording: Recording, usage: Usage) -> Iterator[Finding]:
    def cost(model: ModelUse) -> float:
        """A load that only waited, for a disk or a busy CPU, would gain nothing from the cache."""
        return max(
            (
                min(session.start.seconds, session.start.cpu)
                for session in model.loads
                if _cache_would_apply(session.setup)
                and session.setup.settings.get(LEVEL) != "disabled"
            ),
            default=0.0,
        )

    models = [model for model in usage.models if cost(model) >= _LOAD_SECONDS / 2]
    seconds = sum(map(cost, models))
    if seconds >= min(max(_LOAD_SECONDS, _LOAD_SHARE * recording.seconds), _LONG_LOAD_SECONDS):
        message = (
            f"Loading {_names(models)} took {seconds:.2f} s of CPU. The runtime optimizes a model "
            "anew at each start, and the cache keeps the result."
        )
        yield _cured_by(recording, models, "slow_load", message, f"{CACHE}=true")
