"""What runs inside a recorded program."""
