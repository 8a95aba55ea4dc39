"""What a model must show before it is put in charge."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from sqlalchemy import select

from acquisition.capturefile import CaptureFile
from acquisition.recording.frames import LiveRecording
from acquisition.recording.header import Header
from acquisition.scoring.decision import PendingVerdict, Scorer
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture
from pad.sample import Image, NoAnswer, Sample
from pad.supervised import filled, outline
from swirbox.errors import Refusal

TRIES = 3  # a model may fairly have no answer for one capture
TRIAL_S = 20.0
SIMULATED = "it was fitted on simulated data, and this box is real"


def misfit(scorer: Scorer, box: Header) -> str | None:
    """Why the model would decide none of this box's captures."""
    if "simulated" in scorer.card.origins and box.origin != "simulated":
        return SIMULATED
    try:
        scorer.card.view(LiveRecording(box).sample()).require(scorer.needs)
    except NoAnswer as error:
        return str(error)
    return None


def require_passed(scorer: Scorer, store: Store, box: Header | None) -> None:
    """It must answer one of the box's latest captures, or with none stored, a made-up one.

    Without `box`, the latest captures of any box stand in.
    """
    if why := (box and misfit(scorer, box)) or _failure(scorer, _trials(store, box)):
        message = f"model {scorer.version} failed a trial capture of this box: {why}"
        raise Refusal("bad_model", message)


def knows_its_box(store: Store) -> bool:
    """Whether the store has a capture to try a model on, or at least shows its box to be real."""
    simulated = (Capture.origin == "simulated") & Capture.sha256.is_not(None)
    telling = select(Capture.id).where(simulated | (Capture.origin == "hardware")).limit(1)
    with store.reading() as db:
        return bool(db.scalar(telling))


def _trials(store: Store, box: Header | None) -> list[tuple[Sample, bool]]:
    """Each with whether it is simulated."""
    latest = select(Capture.id, Capture.simulated).order_by(Capture.number.desc()).limit(TRIES)
    latest = latest.where(Capture.sha256.is_not(None), Capture.quality == [])
    if box:
        calibration = box.calibration and box.calibration.id
        latest = latest.filter_by(
            origin=box.origin, sequence=box.sequence_name, calibration=calibration
        )
    else:
        latest = latest.where(Capture.origin.in_(["hardware", "simulated"]))
    with store.reading() as db:
        rows = db.execute(latest).all()
    stored = []
    for row in rows:
        with suppress(OSError):  # a damaged file says nothing of the model
            stored.append((CaptureFile(store.files.path(row.id)).sample(), row.simulated))
    if stored or not box:
        return stored
    return [(_made_up(box), box.origin == "simulated")]


def _failure(scorer: Scorer, trials: Iterable[tuple[Sample, bool]]) -> str | None:
    why: str | None = "there is none to try, and no --config to make one up from"
    for sample, simulated in trials:
        verdict = PendingVerdict(scorer, sample, simulated).verdict([], TRIAL_S)
        if verdict.reason == "simulated_model":
            return SIMULATED
        why = verdict.score.detail if verdict.score else None
        if verdict.reason != "no_answer":
            return why
    return f"{why}. Take a capture of a finger, and try again"


def _made_up(box: Header) -> Sample:
    def read(correction: str, channel: str, count: int) -> Image:
        roi = box.channels[channel].roi
        return (
            np.random.default_rng(0).uniform(0.25, 0.5, (count, roi.height, roi.width)).astype("f")
        )

    return filled(outline(LiveRecording(box).sample()), read)
