"""The cameras and the controller together: runs a plan, and proves which frame is which."""

import time
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Self

from devices import gige
from devices.camera import Camera, Frame
from devices.controller import Controller
from devices.errors import DeviceError, FrameError
from devices.profile import Profile
from devices.proxy import attend
from devices.sequence import Plan, Slot, cautions
from devices.steps import CLOCK_ERROR, with_room

LATE_S = 1.0  # generous: a lost frame shows in the next one's time stamp, not by waiting
POLL_S = 0.1
SETTLE_S = 0.1  # for frames that were on the wire when a run was broken off
LAST_GIGE_ID = 65535  # followed by 1
CHECK_CABLE = "Check the trigger cable, then run `swirbox doctor`."


class Rig:
    """Lives in the hardware process. After a `DeviceError` it is closed, never reused."""

    def __init__(self, profile: Profile, cameras: Mapping[str, Camera]) -> None:
        self.profile = profile
        self.cameras = cameras
        self.controller = Controller(profile)
        self.resources = ExitStack()  # closed after the devices
        self._free_s = 0.0  # when the cameras can take another trigger

    @classmethod
    def of_hardware(cls, profile: Profile) -> Self:
        # The vendors' libraries are loaded in the hardware process only.
        from devices.aravis import Aravis
        from devices.basler import Basler
        from devices.bobcat import Bobcat

        drivers: dict[str, Callable[..., Camera]] = {
            "aravis": Aravis,  # which always looks for its camera itself
            "basler": partial(Basler, discover=gige.discover),
            "bobcat": partial(Bobcat, discover=gige.discover),
        }
        return cls(profile, {n: drivers[c.driver](n, c) for n, c in profile.cameras.items()})

    def open(self) -> dict[str, dict[str, str]]:
        """Say what each device is, or raise a group that names every one that failed."""
        found, faults = {}, []
        for name, device in self._devices().items():
            attend(name)
            try:
                found[name] = device.open()
                if camera := self.profile.cameras.get(name):
                    self.cameras[name].arm(camera.min_exposure_us)  # the first time is slow
            except DeviceError as fault:
                faults.append(fault)
        if faults:
            raise ExceptionGroup("the box did not open", faults)
        return found

    def check(self) -> dict[str, float]:
        """Raise unless every device is well. Gives the temperatures."""
        attend("controller")
        self.controller.check()
        readings = {name: self._camera(name).check() for name in self.cameras}
        return {name: celsius for name, celsius in readings.items() if celsius is not None}

    def features(self, camera: str) -> dict[str, str]:
        return self._camera(camera).features()

    def xml(self, camera: str) -> str:
        return self._camera(camera).xml()

    def temperature(self, camera: str) -> float | None:
        return self._camera(camera).check()

    def run(self, plan: Plan) -> Generator[tuple[Slot, Frame], None, None]:
        """Yield the plan's frames as they arrive; the lights are off when this ends, however.

        A frame is proven by those after it as well, so none counts unless this ends normally.
        """
        try:
            for name, exposure_us in plan.sequence.exposure_us.items():
                self._camera(name).arm(exposure_us)
            attend("controller")
            time.sleep(max(self._free_s - time.monotonic(), 0))
            with self.controller.running(plan.steps):
                start_s = time.monotonic()
                self._free_s = start_s + with_room(plan.busy_us) / 1e6
                last: dict[str, tuple[Slot, Frame]] = {}
                for slot in plan.slots:
                    try:
                        frame = self._next_frame(slot, start_s)
                        if slot.camera in last:
                            self._prove(slot, frame, *last[slot.camera])
                    except FrameError as error:
                        raise self._explained(error, slot, plan) from None
                    last[slot.camera] = slot, frame
                    yield slot, frame
                attend("controller")
            for name in last:
                if self._camera(name).next_frame(0):
                    raise FrameError(name, "extra_frame", f"sent a frame too many. {CHECK_CABLE}")
        except BaseException as failure:
            for name in plan.sequence.exposure_us:
                with suppress(DeviceError):  # the first failure is the one to report
                    self._camera(name).disarm()
            time.sleep(SETTLE_S)
            if isinstance(failure, FrameError):
                self.check()  # a failed device is the better explanation, and needs a restart
            raise

    def close(self) -> None:
        with self.resources:
            for device in self._devices().values():
                device.close()

    def _devices(self) -> dict[str, Controller | Camera]:
        return {"controller": self.controller, **self.cameras}

    def _camera(self, name: str) -> Camera:
        attend(name)
        return self.cameras[name]

    def _next_frame(self, slot: Slot, start_s: float) -> Frame:
        deadline_s = start_s + slot.at_us / 1e6 + LATE_S
        while not (frame := self._camera(slot.camera).next_frame(POLL_S)):
            self.check()  # no use waiting after the interlock opened or a cable was pulled
            if time.monotonic() > deadline_s:
                raise FrameError(slot.camera, "frame_missing", "did not arrive.")
        return frame

    def _prove(self, slot: Slot, frame: Frame, slot_before: Slot, before: Frame) -> None:
        """Raise unless this is the frame that the slot's step triggered."""
        if frame.id != before.id + 1 and (before.id, frame.id) != (LAST_GIGE_ID, 1):
            raise FrameError(
                slot.camera,
                "frame_lost" if frame.id > before.id else "frame_stale",
                f"has id {frame.id}, after {before.id}. Check the network cable and packet size, "
                "then run `swirbox doctor`.",
            )
        planned_us = slot.at_us - slot_before.at_us
        seen_us = frame.timestamp_us - before.timestamp_us
        tolerance_us = self.profile.cameras[slot.camera].timestamp_tolerance_us
        if not abs(seen_us - planned_us) <= tolerance_us + 2 * CLOCK_ERROR * planned_us:
            raise FrameError(
                slot.camera,
                "frame_mistimed",
                f"was exposed {seen_us:.0f} us after the one before, not {planned_us}: a trigger "
                f"was ignored, or a stray frame came in.",
            )

    def _explained(self, error: FrameError, slot: Slot, plan: Plan) -> FrameError:
        own = [other for other in plan.slots if other.camera == slot.camera]
        message = f"frame {own.index(slot) + 1} of {len(own)} ({slot.channel}): {error.message}"
        if error.code in ("frame_missing", "frame_mistimed"):
            near = [text for text in cautions(plan, self.profile) if f" {slot.camera} is " in text]
            message += f" Space the frames out: {near[0]}." if near else f" {CHECK_CABLE}"
        return FrameError(error.device, error.code, message)
