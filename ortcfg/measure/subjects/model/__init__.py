"""Models that are named directly, with their inputs and a workload."""
