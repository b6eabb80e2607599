description: For finding a fault. Runs the graph as written, on one thread, and logs; it is slow.
session:
  intra_op_num_threads: 1
  graph_optimization_level: disabled
  enable_cpu_mem_arena: false
  enable_mem_pattern: false
  log_severity_level: info
