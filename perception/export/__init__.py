"""A run as an ONNX graph: tracing it, lowering its precision, checking it, and scoring through it."""
