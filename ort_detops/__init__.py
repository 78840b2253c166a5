"""Detection operators for ONNX Runtime."""
