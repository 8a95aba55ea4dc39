"""Where a capture comes from. It travels with the data."""

from typing import Literal

Origin = Literal["hardware", "simulated", "replay", "imported"]
