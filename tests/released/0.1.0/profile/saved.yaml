description: Saved by the first release.
session.intra_op_num_threads: auto
session.graph_optimization_level: extended
session.logid: é \${not.read} \ 010
session.intra_op.allow_spinning: false
optimization.disable_specified_optimizers:
- ConstantFolding
- GeluFusion
free_dimensions.batch: 2
providers:
- cuda:
    device_id: 1
    use_tf32: false
    optional: true
- cpu
custom_ops_libraries:
- lib/ops.so
run.memory.enable_memory_arena_shrinkage:
- cpu:0
env.workers: 2
env.arena.max_mem: 2147483648
cache.max_size: 1000000000
unchecked.future.entry: '1.10'
unchecked.run.later: true
