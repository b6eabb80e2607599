description: Sets nothing. The baseline, with all the costs of ONNX Runtime's own defaults.
