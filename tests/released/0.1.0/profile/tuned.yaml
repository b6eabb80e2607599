description: Tuned for retained memory on model.onnx.
session.intra_op_num_threads: 1
session.enable_cpu_mem_arena: false
tuned.model_sha256: 88539bb864ebd59b6ba21f5f385e09e403d51c0a5c0cff19d975b7fa342a077a
tuned.runtime: 1.32.0
tuned.cpu: AMD EPYC, 2 CPUs
tuned.shapes.batch: 150000
tuned.workload: 1 caller(s), 1 session(s), back to back
tuned.gain: retained memory 0.71x [0.709, 0.709] better against low_cpu
