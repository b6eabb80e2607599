"""Telling whether a profile changes the answers."""
