"""What stands in for the hardware, underneath the real drivers."""

from importlib.resources import files

SIMULATED_SKIN = files(__name__) / "simulated_skin.model"
