"""What `check` says of a recording's answers."""

from typing import Any

from ortcfg.errors import Problem, Source
from ortcfg.reports.notes import similarity
from ortcfg.reports.words import counted, listed
from ortcfg.results.answers import AnswerCheck


def answer_line(check: AnswerCheck, tolerance: float) -> str:
    found = check.difference
    if found is None:
        state = "failed" if check.status == "failed" else "is not comparable"
        text = f"{check.model} {state}: {str(check.reason).rstrip('.')}."
    else:
        text = f"{check.model} gives the same answers"
        if found.error:
            side = "beyond" if check.status == "different" else "within"
            text = (
                f"The output '{check.output}' of {check.model} differs by {found.error:.2g}"
                f"{similarity(found.lowest_cosine, found.equal_argmaxes)}, {side} the tolerance "
                f"of {tolerance:g},"
            )
        text += f" in {counted(check.calls, 'call')}, against {check.reference}."
    return (
        f"{text} Changed since the recording: {listed(check.changes)}." if check.changes else text
    )


def answer_problem(check: AnswerCheck, tolerance: float) -> Problem | None:
    """The error that this check is, if it is one."""
    remedies = {
        "failed": "Correct the profile or the model, so that the recorded calls work.",
        "different": "Undo that change. If these answers are right, record again.",
    }
    if check.status not in remedies:
        return None
    message = answer_line(check, tolerance).rstrip(".")
    return Problem(
        message, remedies[check.status], Source("recording"), code=f"answers_{check.status}"
    )


def answer_data(check: AnswerCheck) -> dict[str, Any]:
    found = check.difference
    return check._asdict() | {
        "difference": found and found.error,
        "lowest_cosine": found and found.lowest_cosine,
        "equal_argmaxes": found and found.equal_argmaxes,
    }
