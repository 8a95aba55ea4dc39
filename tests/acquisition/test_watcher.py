"""A finger counts as still only once it has been seen twice in one place."""

import pytest

from acquisition.capture.watcher import SlotWatcher
from devices.profile import load_profile
from devices.sequence import Sequence, load_plans, make_plan
from simulators.direct import DirectBox
from simulators.scene import FleetBox, Presentation

PROFILE = load_profile()
LASER_FIRST = {
    "laser_1310": {"at_us": 0, "frames": 3, "period_us": 10_100},
    "swir_1300": {"at_us": 40_000},
    "swir_dark": {"at_us": 60_000},
}
PLANS = load_plans(PROFILE) | {
    "laser_first": make_plan(
        "laser_first", Sequence(exposure_us={"swir": 4000}, channels=LASER_FIRST), PROFILE
    )
}


class Lit(DirectBox):
    """Notes each channel that it takes."""

    def __init__(self, **presentation):
        super().__init__(FleetBox(PROFILE), Presentation(**presentation))
        self.taken = []

    def run(self, plan):
        for slot, frame in super().run(plan):
            self.taken.append(slot.channel)
            yield slot, frame


@pytest.mark.parametrize(("sequence", "looks"), [("no_laser", 1), ("laser_first", 2)])
def test_a_second_look_is_taken_only_if_the_sequence_cannot_stand_in_for_it(sequence, looks):
    watcher, plan = SlotWatcher(box := Lit(), PROFILE, None), PLANS[sequence]
    with watcher.run_if_still(plan, watcher.snapshot()) as frames:
        assert [slot for slot, _ in frames] == list(plan.slots)
    assert len(box.taken) == 2 * looks + len(plan.slots)
    assert watcher.last_finger_is_there


@pytest.mark.parametrize("sequence", ["default", "laser_first"])
def test_a_finger_that_has_moved_is_given_up_before_the_laser_s_frames(sequence):
    before = SlotWatcher(Lit(offset_mm=1), PROFILE, None).snapshot()
    watcher = SlotWatcher(box := Lit(), PROFILE, None)
    with watcher.run_if_still(PLANS[sequence], before) as frames:
        assert before.present and frames is None
    assert "swir_1300" in box.taken and "laser_1310" not in box.taken
    assert not watcher.last_finger_is_there
