description: For an NVIDIA GPU, in full float32. Needs onnxruntime-gpu.
session:
  intra_op_num_threads: auto
  force_spinning_stop: true
providers:
  - cuda:
      use_tf32: false  # on by default, and it drops 13 bits of each float32 operand
  - cpu
