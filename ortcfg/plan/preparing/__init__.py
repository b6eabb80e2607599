"""The work between a decision and its plan that needs a runtime: caching and saving models."""
