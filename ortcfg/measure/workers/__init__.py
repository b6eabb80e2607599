"""The fresh processes in which samples are taken."""
