"""All policy, as pure functions of a profile and `Facts`.

Nothing here looks at its own process, so it can plan for another. It does read the files that the
facts and the settings name.
"""
