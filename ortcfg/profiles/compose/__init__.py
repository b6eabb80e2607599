"""From YAML files and overrides to entries. The only code that imports Hydra and OmegaConf."""
