description: For the least CPU time per request. One thread, so a large request takes longer.
session:
  intra_op_num_threads: 1
