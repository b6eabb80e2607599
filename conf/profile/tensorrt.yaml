description: For an NVIDIA GPU with TensorRT. Needs onnxruntime-gpu; building engines is slow.
session:
  intra_op_num_threads: auto
  force_spinning_stop: true
providers:
  - tensorrt
  - cuda:
      use_tf32: false
  - cpu
