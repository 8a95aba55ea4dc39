"""The room that a capture file sets aside half way: any reader gets the frames, whatever comes."""

import hashlib
import zlib

import h5py
import numpy as np
import pytest

from acquisition.capture.sink import open_sink
from acquisition.capture.writer import Writer
from acquisition.capturefile import CaptureFile
from acquisition.collection.labels import Labels
from acquisition.recording.header import Header
from acquisition.storage.store import Store
from devices.camera import Frame
from tests.acquisition.tiny import PLANS, PROFILE

PLAN = PLANS["default"]


def frames(late_noise=1000):
    """The last 30 are as hard to compress as `late_noise` makes them."""
    rng = np.random.default_rng(0)
    for number, slot in enumerate(PLAN.slots):
        noise = late_noise if number >= len(PLAN.slots) - 30 else 1000
        yield slot, Frame(rng.integers(0, noise, (48, 64), np.uint16), number, number * 10.5)


def test_what_is_said_to_have_settled_does_not_change(tmp_path):
    (path := tmp_path / "draft").touch()
    with Writer(path, Header.of(PLAN, PROFILE, "hardware", {})) as writer:
        seen = []
        for slot, frame in frames():
            writer.add(slot, frame)
            if writer.settled:
                seen.append((path.stat().st_size, path.read_bytes()[: writer.settled]))
    whole = path.read_bytes()
    assert len(seen) == 54 and len(seen[-1][1]) > 0.98 * len(whole)
    assert all(size == len(whole) and whole.startswith(start) for size, start in seen)


@pytest.mark.parametrize("late_noise", [1, 1000, 65536])
def test_frames_that_are_smaller_or_larger_than_their_room_come_back_whole(tmp_path, late_noise):
    header = Header.of(PLAN, PROFILE, "hardware", {})
    with Store(tmp_path, create=True) as store, open_sink(store, header) as sink:
        sink.receive(frames(late_noise))
        row = sink.commit(Labels(), quality=[], decision="undecided", sequence_s=1, total_s=1)
    content = (path := store.files.path(row.id)).read_bytes()
    assert (row.sha256, row.crc32) == (hashlib.sha256(content).hexdigest(), zlib.crc32(content))
    sent = [frame for slot, frame in frames(late_noise) if slot.channel == "laser_1310"]
    assert np.array_equal(CaptureFile(path).raw("laser_1310"), [frame.pixels for frame in sent])
    with h5py.File(path) as file:
        laser = file["channels/laser_1310"]
        assert np.array_equal(laser, [frame.pixels for frame in sent])
        assert list(laser.attrs["frame_ids"]) == [frame.id for frame in sent]
        assert list(laser.attrs["timestamps_us"]) == [frame.timestamp_us for frame in sent]
