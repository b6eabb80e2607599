"""What this machine, and this process's share of it, can give."""
