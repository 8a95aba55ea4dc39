"""What the contract of `Camera` is tested on: each adapter, through its real library.

Aravis's turn comes when test_aravis.py runs these tests again, in a network namespace.
"""

import ctypes
import os
from contextlib import ExitStack
from functools import partial
from itertools import islice

import numpy as np
import pytest

from devices.errors import DeviceError
from devices.profile import load_profile
from simulators.basler import SimulatedBasler
from simulators.bobcat import SimulatedBobcat
from simulators.bobcat.gige import GigeBobcat, arv
from simulators.camera import Shot
from tests.serving import until

ON_THE_WIRE = "SWIRBOX_TEST_ON_THE_WIRE" in os.environ
SIMULATED = (
    {"swir": GigeBobcat} if ON_THE_WIRE else {"visible": SimulatedBasler, "swir": SimulatedBobcat}
)
SMALL = {"width": 64, "height": 48, "buffers": 4}
WRONG_TRIGGER = {"visible": ("TriggerSource", "Software"), "swir": ("TriggerInEnable", "Disabled")}


only_basler = pytest.mark.parametrize("name", ["visible"])
only_bobcat = pytest.mark.parametrize("name", ["swir"])


class Bench:
    """A simulated camera with the production adapter on top."""

    def __init__(self, name, settings=(), **changes):
        profile = load_profile().cameras[name]
        changes["settings"] = profile.settings | dict(settings)
        self.profile = profile.model_copy(update=changes)
        self.reports = []
        self.simulated = SIMULATED[name](name, self.profile, lambda us, _: self.reports.append(us))
        self.camera = self.simulated.adapter()

    def armed(self):
        self.camera.open()
        self.camera.arm(100)
        return self

    def shot(self, id, t_us=1000, complete=True):
        shape = self.profile.height, self.profile.width
        pixels = np.random.default_rng(id).integers(2**self.profile.bits, size=shape, dtype="u2")
        return Shot(pixels, id, t_us, complete)

    def send(self, *args, **kwargs):
        shot = self.shot(*args, **kwargs)
        on_its_way = ON_THE_WIRE and self.simulated.registers.exposing[0]
        before = on_its_way and self._arrivals()
        self.simulated.deliver(shot)
        if on_its_way:
            until(lambda: self._arrivals() > before)
        return shot

    def _arrivals(self):
        whole, failed, packets_without_a_buffer = counts = [ctypes.c_uint64() for _ in range(3)]
        arv.arv_stream_get_statistics(self.camera._stream, *map(ctypes.byref, counts))
        return whole.value + failed.value + packets_without_a_buffer.value // 3


@pytest.fixture(params=SIMULATED)
def name(request):
    return request.param


@pytest.fixture
def bench(name):
    with ExitStack() as stack:

        def bench(size=SMALL, **changes):
            made = Bench(name, **size | changes)
            stack.callback(made.simulated.close)
            stack.callback(made.camera.close)
            return made

        yield bench


def next_frames(camera, count):
    """Fails at the first that does not come, and so does not wait for each of the others."""
    frames = list(islice(iter(partial(camera.next_frame, 5), None), count))
    assert len(frames) == count
    return frames


def same(frame, shot):
    stamped = (frame.id, frame.timestamp_us) == (shot.id, shot.t_us)
    return stamped and frame.pixels.dtype == np.uint16 and np.array_equal(frame.pixels, shot.pixels)


def failure(code, call, *args):
    with pytest.raises(DeviceError) as caught:
        call(*args)
    assert caught.value.code == code, caught.value
    return str(caught.value)
