"""What was measured, as plain data, and the statistics that compare it."""
