description: For any GPU with Vulkan, Metal or Direct3D 12. Needs onnxruntime-ep-webgpu.
session:
  intra_op_num_threads: auto
  force_spinning_stop: true
providers: [webgpu, cpu]
