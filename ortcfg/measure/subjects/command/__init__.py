"""A command that ends by itself, run as a whole."""
