"""Measuring profiles in fresh processes, and searching for the best one."""
