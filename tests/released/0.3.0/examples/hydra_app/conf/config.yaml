defaults:
  - profile@encoder.runtime: latency  # any shipped profile, under any package
  - _self_

encoder:
  model: ???

hydra:
  searchpath:
    - pkg://ortcfg.conf
