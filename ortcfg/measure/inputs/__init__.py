"""Inputs for a model: read from files, or made up."""
