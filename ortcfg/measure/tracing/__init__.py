"""`trace`: where a model's time goes, from the runtime's own profiler."""
