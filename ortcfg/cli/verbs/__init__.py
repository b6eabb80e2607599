"""The code of each verb, in a file of its name."""
