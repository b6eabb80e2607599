"""From a model and settings to a Plan, which either back end can apply."""
