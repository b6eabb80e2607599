"""What can be sampled under a profile: models, the replay of a recording, or a command."""
