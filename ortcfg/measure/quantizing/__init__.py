"""8-bit variants of models, made with the runtime's own quantizer."""
