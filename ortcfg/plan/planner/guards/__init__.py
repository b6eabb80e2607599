"""Checks that stand between settings and a runtime that would accept them in silence."""
