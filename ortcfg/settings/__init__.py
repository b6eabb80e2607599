"""The catalogue: one declaration per setting, and the checks that derive from it."""
