# Hydra's own settings for --multirun. Profiles are the files of the profile group.
hydra:
  job:
    name: ortcfg
    chdir: false
  # Standard output is for results alone.
  hydra_logging:
    handlers:
      console:
        stream: ext://sys.stderr
  job_logging:
    handlers:
      console:
        stream: ext://sys.stderr
