"""Runs at the start of every Python process below `ortcfg run`."""
