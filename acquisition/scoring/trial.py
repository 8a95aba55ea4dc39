"""What a model must show before it is put in charge."""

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


def misfit(scorer: Scorer, box: Header) -> str | None:
    """Why the model would answer none of this box's captures."""
    if "simulated" in scorer.card.origins and box.origin != "simulated":
        return "it was fitted on simulated data, and this box is real"
    try:
        scorer.card.view(LiveRecording(box).sample()).require(scorer.needs)
    except NoAnswer as error:
        return str(error)
    return None


def require_passed(scorer: Scorer, store: Store, box: Header | None) -> None:
    """It must answer one of the box's latest captures, or with none stored, a made-up one.

    Without `box`, as on the command line, any box's latest captures stand in.
    """
    why = (box and misfit(scorer, box)) or _failure(scorer, store, box)
    if why:
        message = f"model {scorer.version} failed a trial capture of this box: {why}"
        raise Refusal("bad_model", message)


def _failure(scorer: Scorer, store: Store, box: Header | None) -> str | None:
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
    why = "there is none yet. Take a capture of a finger, and try again"
    for row in rows or [None] * bool(box):
        try:
            sample = CaptureFile(store.files.path(row.id)).sample() if row else _made_up(box)
            simulated = row.simulated if row else True
            verdict = PendingVerdict(scorer, sample, simulated).verdict(True, TRIAL_S)
        except OSError as error:
            why = f"{error}. Take a new capture, and try again"
            continue
        if verdict.reason == "simulated_model":
            return "it was fitted on simulated data, and this box is real"
        if not (verdict.reason and verdict.score):
            return None
        why = f"{verdict.score.detail}" + ("" if row else ". Try again after a capture of a finger")
        if verdict.reason != "no_answer":
            break
    return why


def _made_up(box: Header) -> Sample:
    def read(correction: str, channel: str, count: int) -> Image:
        roi = box.channels[channel].roi
        noise = np.random.default_rng(0).random((count, roi.height, roi.width), np.float32)
        return (noise + 1) / 4

    return filled(outline(LiveRecording(box).sample()), read)
