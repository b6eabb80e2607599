"""Nothing was seen."""

from ortcfg.launch.preloading import why_out_of_reach
from ortcfg.recording.findings.evidence import Finding
from ortcfg.recording.pasting import shell_line
from ortcfg.recording.reader import Recording


def no_sessions(recording: Recording) -> Finding:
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
        "Make the program do some of its work, and put ortcfg directly in front of it.",
    )
