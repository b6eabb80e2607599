"""The verbs that measure, and their arguments."""

from typing import Any

from ortcfg.cli.verb import INPUTS, MODEL, OVERWRITE, Verb, output_file
from ortcfg.measure.arguments import BENCH, TUNE
from ortcfg.settings.declaration import SettingSpec
from ortcfg.settings.kinds import TEXT, Kind, ListOf


class _Unread(Kind):
    """A value that only the setting it is meant for can check."""

    expected = "a list of values"

    def parse(self, value: Any) -> Any:
        return value


_MEASURING = (
    MODEL,
    INPUTS,
    output_file("report", "An HTML page with plots. Needs the report extra."),
    OVERWRITE,
)

MEASURING_VERBS = (
    Verb(
        "bench",
        "Measure profiles side by side on a model.",
        "measure:bench",
        (
            SettingSpec("profiles", ListOf(ListOf(TEXT)), "The profiles, the baseline first."),
            output_file("output", "A JSON file for the raw samples."),
            *_MEASURING,
            *BENCH,
        ),
    ),
    Verb(
        "tune",
        "Search for a better profile, and confirm it.",
        "measure:tune",
        (
            output_file(
                "output", "A YAML file for the profile, or a .json file for the raw samples."
            ),
            output_file("samples", "A JSON file for the raw samples, beside a profile."),
            *_MEASURING,
            SettingSpec("space.*", _Unread(), "The values to try for a key."),
            *TUNE,
        ),
    ),
)
