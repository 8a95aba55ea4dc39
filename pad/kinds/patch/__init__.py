"""The kind `patch`: a small network that judges each patch of the finger."""
