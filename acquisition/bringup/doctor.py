"""Checks a box from the cable up. Each camera is examined alone, so that no fault hides another."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acquisition.bringup import findings, wiring
from acquisition.bringup.findings import Finding, Result
from acquisition.capture.illumination import dead_lights, in_turn, leds_of
from acquisition.capture.inspection import changed_cameras, light_levels
from acquisition.capture.presence import FingerDetector
from acquisition.capture.quality import dark_levels
from acquisition.recording.calibration import Calibration
from acquisition.recording.dark import WATERMARK, DarkPattern, drawn_over
from acquisition.recording.frames import LiveRecording
from acquisition.recording.header import Header
from devices.errors import DeviceError, FrameError
from devices.part import Part
from devices.profile import Profile
from devices.rig import Rig
from devices.sequence import Plan, cautions, dark_of, load_plans
from devices.steps import GRID_US
from swirbox.origin import Origin

SETTLE_S = 2.0  # between the two readings of a temperature, at least
STREAM_S = 25.0  # a trial GenTL producer marks its frames from 20 s into a stream
ROUNDS = 2  # of the dark and each light
SOFTLY = 3  # a third of the on-times, so that no band clips on a finger


@dataclass(frozen=True)
class Examination:
    findings: list[Finding]
    cameras: dict[str, dict[str, Any]]  # what each said of itself, and its timings
    plans: list[Plan]
    calibration: Calibration | None


def examine(
    make_rig: Callable[[], Rig],
    profile: Profile,
    origin: Origin,
    data_dir: Path,
    sequences: Path | None = None,
    laser: bool = False,
) -> Examination:
    """The laser fires only with `laser`, and then only while something covers the slot."""
    try:
        plans = list(load_plans(profile, sequences).values())
        remarks = [caution for plan in plans for caution in cautions(plan, profile)]
        compiled: Result = "passed", "; ".join([", ".join(plan.name for plan in plans), *remarks])
    except ValueError as error:
        plans, compiled = [], ("failed", f"{error}. Correct the sequence or the profile.")
    calibrated, calibration = findings.calibration(data_dir, profile, origin)
    if calibration:
        profile = calibration.profile(profile)

    controller: Result = "skipped", "no driver could be started"
    cameras: list[Finding] = []
    notes = {}
    for name in profile.cameras:
        exposure_us = max((p.sequence.exposure_us.get(name, 0) for p in plans), default=0)
        camera = _CameraCheck(profile, calibration, origin, name, exposure_us, laser)
        notes[name] = camera.notes
        cameras += camera.findings(make_rig)
        if camera.controller and controller[0] != "failed":
            controller = camera.controller
    found = [
        Finding("controller", "present", *controller),
        *cameras,
        Finding("computer", "socket buffers", *findings.socket_buffers(profile, origin)),
        Finding("computer", "disk", *findings.disk(data_dir)),
        Finding("computer", "sequences", *compiled),
        Finding("computer", "calibration", *calibrated),
    ]
    return Examination(found, notes, plans, calibration)


class _CameraCheck:
    """One camera and its lights. A check that is never reached is skipped, with the reason."""

    def __init__(
        self,
        profile: Profile,
        calibration: Calibration | None,
        origin: Origin,
        name: str,
        exposure_us: int,
        laser: bool,
    ) -> None:
        self.controller: Result | None = None
        self.notes: dict[str, Any] = {"runs": []}
        self._calibration, self._origin = calibration, origin
        self._profile, self._name, self._laser = profile, name, laser
        self._camera = profile.cameras[name]
        self._lights = {n: light for n, light in profile.lights.items() if light.camera == name}
        on_us = [light.on_us for light in self._lights.values()]
        self._exposure_us = max([exposure_us, self._camera.min_exposure_us, *on_us])
        self._results: dict[str, Result] = {}
        self._obstacle = ""
        self._unlit: set[str] = set()

    def findings(self, make_rig: Callable[[], Rig]) -> Iterator[Finding]:
        try:
            with closing(Part(make_rig, self._name)) as part:
                self._examine(part)
        except DeviceError as fault:
            self._blame(fault)
        own = ["producer", "present", "features", "packet size", "mtu", "triggers", "ambient"]
        own += ["dark pattern"] + ["light order"] * (len(leds_of(self._profile, self._name)) > 1)
        own += ["watermark"] if self._camera.driver == "bobcat" else []
        own += ["temperature"] if self._camera.temperature_feature else []
        checks = [(self._name, check, check) for check in own]
        checks += [(light, "light", f"light {light}") for light in self._lights]
        for device, check, key in checks:
            yield Finding(device, check, *self._results.get(key, ("skipped", self._obstacle)))

    def _examine(self, part: Part) -> None:
        began_s = time.monotonic()
        faults = part.open()
        self.notes |= {"open_s": round(time.monotonic() - began_s, 3), "devices": part.devices}
        self.controller = "passed", f"answers at {self._profile.controller.port}"
        if board := part.devices.get("controller"):
            self.controller = "passed", f"firmware {board['firmware']} at {board['port']}"
        for fault in faults:
            self._blame(fault)
        if any(f.device != "controller" and f.code != "bad_setting" for f in faults):
            return
        self.notes["features"] = features = part.features()
        try:
            self.notes["xml"] = part.xml()
        except DeviceError as error:
            self.notes["no_xml"] = error.message
        self._results["producer"] = "passed", "loaded"
        self._results["present"] = "passed", features.get("DeviceModelName", "it answers")
        self._results.setdefault("features", ("passed", "all written and read back"))
        self._results["packet size"] = findings.packet_size(self._name, features)
        self._results["mtu"] = findings.mtu(self._name, features, self._origin)
        first_c = part.temperature() if self._is("features", "passed") else None
        read_s = time.monotonic()
        if not faults:
            self._shine(part)
        if first_c is None and self._is("features", "passed"):
            self._results["temperature"] = "skipped", "the camera gives none"
        elif first_c is not None:
            time.sleep(max(0, read_s + SETTLE_S - time.monotonic()))
            last_c = part.temperature() or 0
            self._results["temperature"] = findings.temperature(first_c, last_c, features)

    def _shine(self, part: Part) -> None:
        try:
            recording = self._take(part, leds_of(self._profile, self._name))
            frames = sum(info.shape[0] for info in recording.header.channels.values())
            self._results["triggers"] = "passed", f"{frames} frames, whole and on time"
            self._judge(recording)
            self._prove(recording)
            self._results["light order"] = self._light_order(part)
            for name in (name for name, light in self._lights.items() if light.laser):
                if reason := self._why_not_fire(part):
                    self._results[f"light {name}"] = reason
                else:
                    self._judge(self._take(part, [name]))
            if self._camera.driver == "bobcat":
                self._results["watermark"] = self._stream(part)
        except FrameError as fault:
            advice = fault.message.replace(", then run `swirbox doctor`", "")
            if fault.code == "frame_missing":
                advice += f" The profile has it on D{self._camera.trigger_pin}."
            self._fail("triggers", advice)
        except ValueError as error:  # the profile's on-times break its own limits
            self._obstacle = str(error)
        except DeviceError as fault:
            if fault.device != "controller":
                raise
            self._blame(fault)

    def _take(self, part: Part, lights: list[str], divisor: int = 1) -> LiveRecording:
        steps = {name: self._lights[name].on_us // GRID_US // divisor for name in lights}
        on_us = {name: GRID_US * max(1, count) for name, count in steps.items()}
        plan = in_turn(self._profile, self._name, self._exposure_us, on_us, ROUNDS)
        header = Header.of(plan, self._profile, self._origin, part.devices, self._calibration)
        recording, began_s, times = LiveRecording(header), time.monotonic(), []
        for slot, frame in part.run(plan):
            recording.add(slot, frame)
            arrived_us = round((time.monotonic() - began_s) * 1e6)
            times.append([slot.channel, frame.id, slot.at_us, frame.timestamp_us, arrived_us])
        keys = "channel", "id", "planned_us", "timestamp_us", "arrived_us"
        self.notes["runs"].append([dict(zip(keys, row, strict=True)) for row in times])
        return recording

    def _prove(self, recording: LiveRecording) -> None:
        result: Result = "skipped", "needs a calibration"
        if self._calibration and self._calibration.to_reflectance:
            result = "passed", "as in the calibration"
        for fault in changed_cameras(recording, self._calibration):
            result = "failed", fault.message
        self._results["dark pattern"] = result

    def _light_order(self, part: Part) -> Result:
        leds = leds_of(self._profile, self._name)
        if self._unlit or not self._is("ambient", "passed"):
            return "skipped", "needs every light, and a dark box"
        return wiring.light_order(self._take(part, leds, SOFTLY), self._profile)

    def _stream(self, part: Part) -> Result:
        """Darks, until a trial producer would have begun to mark them."""
        dark, full_scale = dark_of(self._name), 2**self._camera.bits - 1
        began_s = time.monotonic()
        if drawn_over(darks := self._take(part, []).raw(dark)):
            return "failed", WATERMARK[1]
        first = DarkPattern.of(darks, self._exposure_us)
        while True:
            time.sleep(min(1, STREAM_S))
            latest = self._take(part, []).raw(dark)[-1]
            if fault := first.in_dark(latest, self._exposure_us, full_scale, full_scale):
                return "failed", f"after {time.monotonic() - began_s:.0f} s, {fault[1]}"
            if time.monotonic() > began_s + STREAM_S:
                return "passed", f"none in {STREAM_S:.0f} s of streaming"

    def _judge(self, recording: LiveRecording) -> None:
        dark, limit = dark_levels(recording)[self._name], self._camera.max_dark
        level = f"the dark is at {dark:.3f} of full scale, and may be at {limit:.3f}"
        if dark > limit:
            self._results["ambient"] = (
                "failed",
                f"{level}. Cover the slot, close the box, and look for a light that is stuck on. "
                f"If all is dark, raise cameras.{self._name}.max_dark and calibrate again.",
            )
        self._results.setdefault("ambient", ("passed", level))
        errors = dead_lights(recording, self._profile)
        dead = {error.device: error.message for error in errors if error.code == "light_dead"}
        self._unlit |= dead.keys()
        levels = light_levels(recording)
        for name in self._lights.keys() & recording.header.channels.keys():
            result: Result = "passed", "raises its channel above the dark"
            if name in levels:
                result = findings.light_level(name, levels[name])
            if name in dead:
                result = "failed", f"{dead[name]} The profile has it on D{self._lights[name].pin}."
            elif dark > limit:
                result = "skipped", "it cannot be told from the light that leaks in"
            self._results[f"light {name}"] = result

    def _why_not_fire(self, part: Part) -> Result | None:
        if not self._laser:
            return "skipped", "the laser is not fired unasked: cover the slot, and add --laser"
        presence_light = self._profile.presence.light
        if not self._is(f"light {presence_light}", "passed"):
            return "skipped", f"without {presence_light}, nothing shows that the slot is covered"
        if not FingerDetector(part, self._profile).snapshot().present:
            return "failed", "not fired, as the slot is open. Lay the reference target on it."
        return None

    def _blame(self, fault: DeviceError) -> None:
        if fault.device == "controller":
            self.controller = "failed", fault.message
            self._obstacle = "needs the controller"
        elif fault.code == "producer_missing":
            self._fail("producer", fault.message)
        else:
            if fault.code in ("device_missing", "wrong_subnet", "in_use"):
                self._results["producer"] = "passed", "loaded"
            self._fail("features" if fault.code == "bad_setting" else "present", fault.message)

    def _fail(self, check: str, message: str) -> None:
        self._results[check] = "failed", message
        self._obstacle = f"needs {self._name} {check}"

    def _is(self, check: str, status: str) -> bool:
        return check in self._results and self._results[check][0] == status
