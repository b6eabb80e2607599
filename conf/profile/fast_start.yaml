description: For processes that start often. Costs disk, and a slower first load.
session:
  intra_op_num_threads: auto
  force_spinning_stop: true
cache:
  enabled: true
