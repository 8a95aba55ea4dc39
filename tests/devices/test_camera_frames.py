import itertools
import threading
import time

import pytest
from genicam.gentl import BUFFER_INFO_CMD_LIST

from devices.errors import FrameError
from simulators.bobcat.shim import size_t
from simulators.camera import Shot
from tests.devices import camera_bench
from tests.devices.camera_bench import (
    failure,
    next_frames,
    only_basler,
    only_bobcat,
    same,
)

bench, name = camera_bench.bench, camera_bench.name


def test_the_papers_profile_gives_exact_frames(bench):
    box = bench(size={})
    identity = box.camera.open()
    assert identity["serial"] and identity["model"] and identity["library"]
    box.camera.arm(4000)
    shots = [box.send(id, 25_000 * n) for n, id in enumerate([65534, 65535, 1, 9])]
    assert all(same(box.camera.next_frame(5), shot) for shot in shots)
    assert box.camera.next_frame(0) is None


def test_a_burst_of_a_hundred_comes_out_in_order(bench):
    box = bench(buffers=128).armed()
    shots = [box.shot(n + 1, 10_000 * n) for n in range(100)]
    sender = threading.Thread(target=lambda: [box.simulated.deliver(shot) for shot in shots])
    sender.start()
    frames = next_frames(box.camera, len(shots))
    sender.join()
    assert all(map(same, frames, shots))


def test_a_frame_outlives_the_reuse_of_its_buffer(bench):
    box = bench(buffers=2).armed()
    pairs = [(box.send(n), box.camera.next_frame(5)) for n in range(1, 8)]
    box.camera.close()
    assert all(same(frame, shot) for shot, frame in pairs)


def test_arming_drops_leftovers_and_keeps_streaming(bench):
    box = bench().armed()
    for n in range(1, 5):
        box.send(n, complete=n != 2)
    box.camera.arm(300)
    assert box.camera.next_frame(0) is None
    assert box.reports == [100, 300]
    shot = box.send(5)
    assert same(box.camera.next_frame(5), shot)


def test_disarming_forgets_frames_and_stops_the_camera(bench):
    box = bench().armed()
    box.send(1)
    box.camera.disarm()
    box.camera.disarm()
    assert box.reports == [100, None]
    box.send(2)
    assert box.camera.next_frame(0) is None
    box.camera.arm(100)
    shot = box.send(3)
    assert same(box.camera.next_frame(5), shot)


def test_incomplete_frames_keep_their_place_and_never_drain_the_pool(bench):
    box = bench().armed()
    for n in range(1, 25, 2):
        box.send(n, complete=False)
        shot = box.send(n + 1)
        with pytest.raises(FrameError) as caught:
            box.camera.next_frame(5)
        assert caught.value.code == "incomplete_frame"
        assert same(box.camera.next_frame(5), shot)


def test_a_full_pool_loses_the_newest_frames(bench):
    box = bench().armed()
    shots = [box.send(n) for n in range(1, 7)]
    assert all(same(box.camera.next_frame(5), shot) for shot in shots[:4])
    assert box.camera.next_frame(0) is None
    shot = box.send(7)
    assert same(box.camera.next_frame(5), shot)


def test_timestamps_are_exact_after_a_year(bench):
    box = bench().armed()
    shot = box.send(1, t_us=365 * 86_400 * 10**6 + 1)
    assert same(box.camera.next_frame(5), shot)


def test_timestamps_follow_the_profiles_tick_rate(bench, name):
    box = bench(tick_hz=1_000_000).armed()
    box.send(1, t_us=10)
    assert box.camera.next_frame(5).timestamp_us == {"visible": 1250, "swir": 800}[name]


def test_waiting_leaves_the_processor_to_other_threads(bench):
    box = bench().armed()
    turns = []
    waiter = threading.Thread(target=lambda: turns.append(box.camera.next_frame(30)))
    waiter.start()
    cpu_s = time.process_time()
    time.sleep(0.3)  # could not end before the wait does, were the GIL held
    cpu_s = time.process_time() - cpu_s
    shot = box.send(1)
    waiter.join()
    assert same(turns[0], shot)
    assert cpu_s < 0.1


def test_a_wait_with_no_frame_lasts_its_timeout(bench):
    box = bench().armed()
    start = time.monotonic()
    assert box.camera.next_frame(0.05) is None
    assert time.monotonic() - start > 0.045


@only_basler
@pytest.mark.parametrize("bits", [8, 10, 16])
def test_a_basler_gives_exact_frames_in_other_formats(bench, bits):
    box = bench(pixel_format=f"Mono{bits}", bits=bits).armed()
    shot = box.send(1)
    assert same(box.camera.next_frame(5), shot)


@only_bobcat
def test_a_short_frame_that_claims_to_be_complete_is_incomplete(bench):
    box = bench().armed()
    box.simulated.deliver(Shot(box.shot(1).pixels[:-1], 1, 0))
    assert "6016 of 6144 bytes" in failure("incomplete_frame", box.camera.next_frame, 5)


@only_bobcat
def test_padded_rows_are_refused(bench):
    box = bench().armed()
    for buffer in box.simulated.producer.buffers.values():
        buffer.info[BUFFER_INFO_CMD_LIST.BUFFER_INFO_XPADDING] = size_t(4)
    box.send(1)
    assert "4 bytes of padding" in failure("bad_setting", box.camera.next_frame, 5)


def test_arming_and_disarming_amid_triggers_never_mixes_frames_up(bench):
    box = bench(buffers=1000).armed()  # a pool that fills would cut a frame short
    done = threading.Event()

    def trigger():
        for id in itertools.count(1):
            if done.wait(0.001):
                return
            box.simulated.deliver(box.shot(id, t_us=id))

    sender = threading.Thread(target=trigger)
    sender.start()
    try:
        for turn in range(30):
            box.camera.arm(100 + turn)
            frame = box.camera.next_frame(5)
            assert same(frame, box.shot(frame.id, t_us=frame.id))
            if turn % 2:
                box.camera.disarm()
    finally:
        done.set()
        sender.join()
