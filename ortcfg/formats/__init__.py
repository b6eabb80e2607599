"""A profile in other tools' configuration files."""
