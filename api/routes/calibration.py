"""Calibrating and checking the box while the service runs, and following its lights."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import Field

from acquisition.bringup import check, target, trend
from acquisition.bringup.findings import Finding
from acquisition.bringup.trend import LightTrend
from acquisition.recording import drift
from acquisition.storage import calibrations
from api.access import ADMIN, OPERATOR, TheService
from api.views import View
from swirbox.strict import Strict

router = APIRouter(prefix="/calibration", tags=["box"])


class Target(Strict):
    reflectance: float = Field(
        default=0.5, ge=0.1, le=1, description="That of the target on the slot."
    )


USUAL = Target()


class CalibrationView(View):
    id: str | None
    created_at: datetime | None
    due: str | None = Field(description="Why it is time to calibrate, if it is.")
    lights: list[LightTrend] = Field(description="Their levels, where 1 is as calibrated.")
    due_at: float = Field(
        default=drift.DUE, description="The change at which it is time to calibrate."
    )
    limit: float = Field(
        default=drift.LIMIT, description="The change past which captures are undecided."
    )


class Checked(View):
    ok: bool
    checks: list[Finding]


@router.get("", dependencies=[OPERATOR])
def read_calibration(service: TheService) -> CalibrationView:
    """The calibration in force, and each light's trend over the captures taken with it."""
    calibration = service.station.setup.calibration
    lights = trend.trends(service.store, calibration) if calibration else []
    return CalibrationView(
        id=calibration.id if calibration else None,
        created_at=calibration.created_at if calibration else None,
        due=trend.why_calibrate(calibration, lights),
        lights=lights,
    )


@router.post("", dependencies=[ADMIN], status_code=201)
def calibrate(service: TheService, body: Target = USUAL) -> CalibrationView:
    """Measure the reference target, which must lie on the slot, and put the result in force.

    It takes some seconds, and fires the laser once the target is seen to cover the slot.
    """
    station, bare = service.station, service.station.bare
    with station.borrowed() as box:
        made = target.measure(box, bare.profile, bare.plans.values(), bare.origin, body.reflectance)
        station.use(calibrations.save(service.store.root, made.after(station.setup.calibration)))
    return read_calibration(service)


@router.post("/check", dependencies=[OPERATOR])
def check_calibration(service: TheService, body: Target = USUAL) -> Checked:
    """Hold the calibration in force against the reference target. Changes nothing."""
    station, bare = service.station, service.station.bare
    with station.borrowed() as box:
        found = check.against_target(
            box, bare.profile, bare.plans.values(), station.setup.calibration, body.reflectance
        )
    return Checked(ok=all(finding.status != "failed" for finding in found), checks=found)
