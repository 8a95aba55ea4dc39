"""The step table: all that the controller knows of a sequence."""

import math
from typing import NamedTuple

GRID_US = 100  # every step lasts a multiple of this
MAX_STEP_US = 30_000
MAX_STEPS = 256
CLOCK_ERROR = 0.005  # either way: an Arduino's clock is a ceramic resonator


class Step(NamedTuple):
    outputs: int  # bit n is Arduino pin Dn
    duration_us: int


def with_room(span_us: float) -> int:
    """The shortest time on the grid that lasts this long even on a fast clock."""
    return math.ceil(span_us / (1 - CLOCK_ERROR) / GRID_US) * GRID_US
