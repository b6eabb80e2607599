description: For at least as many concurrent callers as cores. Each request runs on one core.
session:
  intra_op_num_threads: 1
