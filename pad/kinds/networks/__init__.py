"""The SWIR paper's networks. Only training imports PyTorch; a station scores with onnxruntime."""
