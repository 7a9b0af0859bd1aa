"""Models that people deploy, as ONNX files and as PyTorch modules, beside the runtimes that serve them today."""
