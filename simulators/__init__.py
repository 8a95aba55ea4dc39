"""What stands in for the hardware, underneath the real drivers."""

from importlib.resources import files

DEFAULT_MODEL = files(__name__) / "default.model"
