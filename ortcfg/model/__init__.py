"""A model's source, its description, and the few facts that are read from its bytes."""
