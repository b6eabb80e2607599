"""Recording a program's sessions and calls, reading a recording, and saying what it shows.

Inside the program, `official_api` and `own_session` wrap the classes, and tell the `recorder`,
which writes a `journal` for its process. Outside it, `supervisor` runs the command, `place` holds
the folder, `folder` begins and seals the recording, `reader` opens it, and `summary` and `findings`
explain it. `layout` is the format that they share.
"""
