"""The part of `check` that runs a recording's calls."""

from ortcfg.cli.outcome import Outcome
from ortcfg.cli.request import Request
from ortcfg.errors import MeasurementError, Problem, Source
from ortcfg.measure.answers import check_answers
from ortcfg.measure.arguments import DEFAULT_TOLERANCE
from ortcfg.measure.subjects.choosing import candidates_of
from ortcfg.measure.subjects.replay.schedule import Schedule
from ortcfg.recording.contents import model_name
from ortcfg.recording.place import held_for_replay
from ortcfg.recording.reader import Recording
from ortcfg.reports.answers import answer_data, answer_line, answer_problem
from ortcfg.results.answers import AnswerCheck


def checked_answers(request: Request, recording: Recording) -> tuple[Outcome, list[Problem]]:
    """What to show of the models that are not at fault, and the errors of the others."""
    [profile] = candidates_of([request.profile()], None)
    tolerance = request.arguments.get("tolerance", DEFAULT_TOLERANCE)
    try:
        schedule = Schedule(recording, [profile.settings], may_have_changed=True)
    except MeasurementError:
        names = dict.fromkeys(map(model_name, recording.setups))
        checks = [AnswerCheck(name, "not comparable", "it has no call to replay") for name in names]
    else:
        with held_for_replay(schedule.folder):
            checks = list(check_answers(schedule, profile, tolerance))

    problems = [problem for check in checks if (problem := answer_problem(check, tolerance))]
    if "tolerance" in request.arguments and all(
        check.status == "not comparable" for check in checks
    ):
        remedy = "Record a program that calls its models, with keep_inputs=true."
        problems.append(
            Problem(
                "tolerance= was given, and nothing could be compared", remedy, Source("recording")
            )
        )
    lines = [
        answer_line(check, tolerance) for check in checks if not answer_problem(check, tolerance)
    ]
    return Outcome({"answers": list(map(answer_data, checks))}, lines), problems
