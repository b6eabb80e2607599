"""The declaration of every setting, one file for each area."""
