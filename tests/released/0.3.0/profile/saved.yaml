session:
  enable_mem_pattern: false
cache:
  models_from_bytes: true
models:
  dense:
    match:
      sha256: 7de538c533abf407
    replace: next.onnx
    session:
      intra_op_num_threads: 1
