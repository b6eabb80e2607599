"""Facts in, a Plan out, and the store that keeps it for the next start."""
