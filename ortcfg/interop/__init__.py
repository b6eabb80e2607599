"""One profile in other tools: the official Python API, and their configuration files."""
