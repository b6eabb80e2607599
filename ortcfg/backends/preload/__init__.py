"""The Python side of native/preload/, which reaches programs that call the C library."""
