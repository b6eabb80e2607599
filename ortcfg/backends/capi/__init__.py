"""The only code that holds cffi objects."""
