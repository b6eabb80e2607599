description: Tuned for CPU per request on dense.onnx, tanh.onnx.
session:
  intra_op_num_threads: 1
tuned:
  model_sha256: 7de538c533abf407f9ed0290e22d680eb6db0ab5a234f2e4522aae9254d1db13 + ce8f1e84a98d4b03d2496a791755c6c8c767ba21dcd38138e5fc2171927f578b
  runtime: 1.32.0
  cpu: AMD EPYC, 2 CPUs
  workload: Replay of 2 models, with 1 caller, where a request is a call
  gain: CPU per request 0.00905x [0.00756, 0.0108] better against stock
