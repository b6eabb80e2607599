description: For most services. Uses no CPU between requests, and pays a wake-up on each one.
session:
  intra_op_num_threads: auto
  force_spinning_stop: true
