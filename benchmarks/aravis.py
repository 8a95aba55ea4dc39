"""A minute of the Bobcat's frames from Aravis's fake camera, through our driver and through none.

python -m benchmarks.aravis [FRAMES]. It runs in a network namespace, with Ethernet's 1,500 bytes a
packet. The baseline only takes each buffer from Aravis and hands it back.
"""

# ruff: noqa: E402
from simulators.namespace import set_mtu

set_mtu(1500)  # first: a process with threads cannot leave its network

import subprocess
import sys
import time
from contextlib import closing
from itertools import pairwise

from devices.aravis import Aravis
from devices.errors import FrameError
from devices.libaravis import arv
from devices.profile import profile_of

RATE = 100


def through_the_driver(camera: Aravis) -> int | None:
    try:
        frame = camera.next_frame(5)
    except FrameError:
        return None
    return frame and frame.id


def through_none(camera: Aravis) -> int | None:
    buffer = arv.arv_stream_timeout_pop_buffer(camera._stream, 5_000_000)
    whole = None if arv.arv_buffer_get_status(buffer) else arv.arv_buffer_get_frame_id(buffer)
    arv.arv_stream_push_buffer(camera._stream, buffer)
    return whole


def main(frames: int = 6000) -> None:
    settings = {"AcquisitionFrameRate": RATE}
    swir = {"driver": "aravis", "serial": "GV01", "settings": settings}
    profile = profile_of({"cameras": {"swir": swir}}).cameras["swir"]
    shares, lost = [], 0
    with subprocess.Popen(["arv-fake-gv-camera-0.8"], stdout=subprocess.DEVNULL) as fake:
        try:
            time.sleep(1)
            for take, count in (through_none, frames // 6), (through_the_driver, frames):
                with closing(Aravis("swir", profile)) as camera:
                    camera.open()
                    camera.arm(4000)
                    take(camera)
                    began_s, cpu_s = time.monotonic(), time.process_time()
                    ids = [take(camera) for _ in range(count)]
                    wall_s, cpu_s = time.monotonic() - began_s, time.process_time() - cpu_s
                lost = sum((b - a - 1) % 65535 for a, b in pairwise(filter(None, ids)))
                shares.append(cpu_s / wall_s)
                print(
                    f"{take.__name__}: {count} frames at {count / wall_s:.1f} a second, "
                    f"{lost} lost, {shares[-1]:.1%} of a core"
                )
        finally:
            fake.kill()
    print(f"the driver takes {shares[1] / shares[0]:.2f} times the processor time of Aravis alone")
    sys.exit(bool(lost))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
