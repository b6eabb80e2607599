description: For the same bits on every run of one machine and runtime. One thread, so slower.
session:
  intra_op_num_threads: 1
  execution_mode: sequential
  use_deterministic_compute: true
