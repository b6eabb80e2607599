"""Hydra's short flags, which no example of the manual uses."""


def test_short_flags(cli, profiles):
    folder = profiles(api="session.logid: mine")
    shown = cli("-cd", folder, "+profile=api", "-c", "job", "-p", "session")
    assert shown.out == "logid: mine\n"
    assert cli("-h").out == cli("--help").out
