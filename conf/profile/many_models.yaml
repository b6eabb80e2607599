description: For many sessions in a process. They share one pool, so open one of these first.
env:
  thread_pool:
    intra_op_num_threads: auto
    allow_spinning: false
