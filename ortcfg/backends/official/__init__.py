"""The back end that applies a Plan to the official Python API."""
