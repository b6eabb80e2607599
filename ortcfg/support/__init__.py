"""Files, locks and the log: what every layer needs, and none of it about ONNX."""
