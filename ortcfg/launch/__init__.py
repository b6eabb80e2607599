"""Reaching programs that open their own official sessions: the patch and the launcher."""
