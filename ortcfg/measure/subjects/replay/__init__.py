"""A recording, played again with the program's own options, shapes and pauses."""
