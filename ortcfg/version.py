__version__ = "0.3.0"

OLDEST_RUNTIME = 20  # Runtimes are named by their minor version: 20 is ONNX Runtime 1.20.
# The newest in which native/preload/slots.py has every function that changes session options.
NEWEST_KNOWN_RUNTIME = 32
