"""From a name, a mapping or a handler to checked settings."""
