"""`swirbox doctor`, `features`, `calibrate` and `sequence`."""

import json
import sys
from collections import Counter
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from api.commands.common import (
    BoxSeed,
    Config,
    DataDir,
    Json,
    Simulate,
    print_json,
    settings_of,
    store_of,
)


def doctor(
    simulate: Simulate = False,
    config: Config = None,
    laser: Annotated[
        bool, typer.Option("--laser", help="Fire the laser too, if the slot is covered.")
    ] = False,
    report: Annotated[
        Path | None, typer.Option(help="Save what a maintainer needs to know, as JSON.")
    ] = None,
    data_dir: DataDir = None,
    box_seed: BoxSeed = None,
    as_json: Json = False,
) -> None:
    """Check the box from the cable up. Lay a bare finger on the slot first.

    A camera behind a GenTL producer streams for 25 s, to meet a trial version's watermark.
    """
    from acquisition.bringup import doctor
    from acquisition.bringup.report import report as particulars
    from api.bringup import borrowed, origin_of
    from devices.profile import load_profile
    from swirbox.files import write_whole

    settings = settings_of(simulate, config, data_dir=data_dir, box_seed=box_seed)
    profile, origin = load_profile(settings.profile), origin_of(settings)
    with borrowed(settings, profile, "bona_fide") as make_rig:
        examination = doctor.examine(
            make_rig, profile, origin, settings.data_dir, settings.sequences, laser
        )
    findings = examination.findings
    counts = Counter(finding.status for finding in findings)
    if as_json:
        print_json({"ok": not counts["failed"], "checks": [asdict(f) for f in findings]})
    else:
        for f in findings:
            status = f.status.upper() if f.status == "failed" else f.status
            print(f"{status:8} {f.device:11} {f.check:15} {f.detail}")
        print(", ".join(f"{counts[s]} {s}" for s in ("passed", "failed", "skipped")))
    if report:
        write_whole(
            report, json.dumps(particulars(examination, profile, origin), indent=1).encode()
        )
    raise typer.Exit(bool(counts["failed"]))


def features(
    camera: Annotated[str, typer.Argument(help="Its name in the profile, such as swir.")],
    simulate: Simulate = False,
    config: Config = None,
    data_dir: DataDir = None,
    box_seed: BoxSeed = None,
    as_json: Json = False,
) -> None:
    """List a camera's GenICam features with their values. Changes nothing."""
    from api.bringup import borrowed
    from devices.part import Part
    from devices.profile import load_profile

    settings = settings_of(simulate, config, data_dir=data_dir, box_seed=box_seed)
    profile = load_profile(settings.profile)
    if camera not in profile.cameras:
        raise ValueError(f"there is no camera {camera!r}; the box has {', '.join(profile.cameras)}")
    with borrowed(settings, profile) as make_rig, closing(Part(make_rig, camera)) as part:
        values = dict(sorted(part.features().items()))
    if as_json:
        print_json(values)
    else:
        for name, value in values.items():
            print(f"{name:40} {value}")


def calibrate(
    simulate: Simulate = False,
    config: Config = None,
    reflectance: Annotated[float, typer.Option(help="The target's, from 0.1 to 1.")] = 0.5,
    data_dir: DataDir = None,
    box_seed: BoxSeed = None,
    as_json: Json = False,
) -> None:
    """Measure the box on a flat reference target. The laser fires once that covers the slot."""
    from acquisition.bringup.report import summary
    from api import bringup

    settings = settings_of(simulate, config, data_dir=data_dir, box_seed=box_seed)
    with store_of(config, data_dir, create=True):
        made = bringup.calibrate(settings, reflectance)
    if as_json:
        print_json(summary(made))
        return
    for name, c in made.cameras.items():
        print(f"{name} ({c.serial}): {c.roi}, clips at {c.clip}, {c.bad_pixels} bad pixels")
    for name, light in made.lights.items():
        drift = "cannot be followed, as no rim shows" if light.rim is None else "is followed"
        print(f"{name}: on for {light.on_us} us; its drift {drift}")
    print(f"Saved calibration {made.id} ({made.origin}). The service uses it from its next start.")


def sequence(
    name_or_file: str,
    out: Annotated[Path | None, typer.Option(help="Draw the timing diagram, as SVG.")] = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Check a sequence against the profile, and draw it. Needs no box."""
    from api.settings import load_settings
    from devices.diagram import svg
    from devices.profile import load_profile
    from devices.sequence import cautions, load_plan, load_plans

    settings = load_settings(config)
    profile = load_profile(settings.profile)
    if Path(name_or_file).is_file():
        plan = load_plan(Path(name_or_file), profile)
    elif name_or_file in (plans := load_plans(profile, settings.sequences)):
        plan = plans[name_or_file]
    else:
        known = ", ".join(sorted(plans))
        raise ValueError(f"{name_or_file} is no file, and none of the sequences {known}")
    if out and out.suffix.lower() != ".svg":
        raise ValueError(f"the diagram is SVG, so {out} must end in .svg")
    for caution in cautions(plan, profile):
        print(f"Caution: {caution}", file=sys.stderr)
    if out:
        out.write_text(svg(plan, profile), "utf-8")
    frames = Counter(slot.channel for slot in plan.slots)
    if as_json:
        summary = {"name": plan.name, "duration_s": plan.duration_s, "steps": len(plan.steps)}
        print_json(summary | {"channels": frames})
        return
    for slot in sorted((s for s in plan.slots if s.index == 0), key=lambda slot: slot.at_us):
        light = f"lit for {slot.on_us} us" if slot.on_us else "dark"
        print(f"{slot.at_us / 1000:8.1f} ms  {slot.channel:14} {frames[slot.channel]:3} x {light}")
    print(f"{plan.name}: {frames.total()} frames, {len(plan.steps)} steps, {plan.duration_s:g} s")
