description: For one busy caller with the CPUs to itself. Idle workers spin, and that burns CPU.
session:
  intra_op_num_threads: auto
  intra_op:
    allow_spinning: true
