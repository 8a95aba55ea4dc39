"""The built-in kinds of model."""
