"""What is wrong with the way in which a program uses the runtime, and what to do about it.

Each finding has a module that is named for its code, with a function `find`. It needs both a cause
and a cost that is worth a user's attention. `listing` has them all.
"""
