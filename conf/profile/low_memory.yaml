description: For memory that returns after a large batch. Costs disk, and allocation on each run.
session:
  intra_op_num_threads: auto
  force_spinning_stop: true
  enable_mem_pattern: false
  use_device_allocator_for_initializers: true
run:
  memory:
    enable_memory_arena_shrinkage: cpu:0
env:
  huge_pages: true
cache:
  enabled: true
