"""Recorded captures go through the drivers again, and today's models judge what comes out."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from sqlalchemy import select

from acquisition.archive.exportfolder import ExportFolder
from acquisition.archive.marks import Erased
from acquisition.capturefile import CaptureFile, Damaged
from acquisition.recording.frames import LiveRecording
from acquisition.recording.header import Header
from acquisition.scoring.decision import Verdict
from acquisition.scoring.models import Models
from acquisition.storage.files import StoredFile, sha256
from acquisition.storage.store import Store, row_of
from acquisition.storage.tables import Capture, CaptureSession, Pai, Replay, ReplayResult
from devices.camera import Frame, Pixels
from devices.errors import DeviceError
from devices.sequence import Slot
from swirbox.errors import NotFound, OutOfReach
from swirbox.progress import Track

Pace = Literal["flat_out", "recorded"]
Footage = Mapping[str, Pixels]

MAX_PAUSE_S = 3.0  # at the recorded pace: a session may have had a lunch break
TRIES = 3  # a starved computer makes the simulated box miss its deadlines


class Player(Protocol):
    def play(self, header: Header, footage: Footage) -> Iterable[tuple[Slot, Frame]]:
        """The frames as the drivers deliver them."""


@dataclass(frozen=True)
class RecordedCapture:
    capture: Capture
    path: StoredFile

    def load(self) -> tuple[Header, Footage]:
        if sha256(self.path) != self.capture.sha256:
            raise Damaged("damaged", f"{self.path} is damaged: it does not match its checksum")
        file = CaptureFile(self.path)
        return file.header, {name: file.raw(name) for name in file.header.channels}


def stored(store: Store, session_id: str) -> list[RecordedCapture]:
    query = select(Capture).where(Capture.session_id == session_id, Capture.sha256.is_not(None))
    with store.reading() as db:
        row_of(db, CaptureSession, session_id)
        rows = db.scalars(query.order_by(Capture.number))
        return [RecordedCapture(capture, store.files.path(capture.id)) for capture in rows]


def exported(store: Store, folder: Path, session_id: str | None) -> list[RecordedCapture]:
    """Without the captures that the store knows to be erased."""
    export = ExportFolder(folder)
    rows = [row for row in export.captures() if session_id in (None, row.session_id)]
    if session_id and not rows:
        raise NotFound("session", f"{session_id} in this export")
    with store.reading() as db:
        erased = Erased(db)
    donors = {pai["id"]: pai["donor_id"] for pai in export.rows(Pai)}
    return [
        RecordedCapture(row, export.path(row.id))
        for row in rows
        if not erased.capture(row.id)
        and not any(map(erased.subject, [row.subject_id, donors.get(row.pai_id)]))
    ]


def replay(
    originals: Sequence[RecordedCapture], player: Player, models: Models, pace: Pace, track: Track
) -> Iterator[ReplayResult]:
    """Stores nothing. A capture that cannot be read is reported, and the rest go on."""
    models.refresh()
    with ThreadPoolExecutor(1, "read-ahead") as reader:
        ahead = [reader.submit(original.load) for original in originals[:1]]
        began_s = 0.0
        for position, original in enumerate(track(originals, "Replaying")):
            loading = ahead.pop()
            ahead = [reader.submit(next_.load) for next_ in originals[position + 1 : position + 2]]
            capture = original.capture
            if pace == "recorded" and position:
                gap = capture.created_at - originals[position - 1].capture.created_at
                time.sleep(
                    np.clip(began_s + gap.total_seconds() - time.monotonic(), 0, MAX_PAUSE_S)
                )
            began_s = time.monotonic()
            try:
                header, footage = loading.result()
                recording = _through_drivers(player, header, footage)
            except OutOfReach:
                raise
            except (ValueError, OSError) as error:
                yield _result(position, capture, [Verdict("undecided", "bad_capture")], str(error))
                continue
            unequal = [
                name
                for name, frames in footage.items()
                if not np.array_equal(recording.raw(name), frames)
            ]
            verdicts = models.verdicts(
                capture, recording.sample(), [models.deciding, *models.shadows]
            )
            problem = f"{', '.join(unequal)} came out changed" if unequal else None
            yield _result(position, capture, verdicts, problem)


def begin(store: Store, session_id: str | None, export: str | None, total: int) -> Replay:
    """Its job, not yet stored."""
    with store.reading() as db:
        stored_id = db.scalar(select(CaptureSession.id).filter_by(id=session_id))
    return Replay(session_id=stored_id, export=export, total=total)


def keep(
    store: Store,
    row: Replay,
    originals: Sequence[RecordedCapture],
    player: Player,
    models: Models,
    pace: Pace,
    track: Track,
) -> None:
    """Replay, with each result stored as it comes."""
    ids = [original.capture.id for original in originals]
    strangers = {key for key in ids if row.export and not store.has_file(key)}
    for result in replay(originals, player, models, pace, track):
        with store.writing() as db:
            if not db.get(Replay, row.id):
                raise NotFound("replay", f"{row.id} any more: its subject was erased")
            # Tied to the stored capture, so that it is erased with it.
            result.capture_id = db.scalar(select(Capture.id).filter_by(id=result.source_id))
            if result.capture_id or result.source_id in strangers:
                result.replay_id = row.id
                db.add(result)


def get(store: Store, replay_id: str) -> tuple[Replay, Sequence[ReplayResult]]:
    results = select(ReplayResult).filter_by(replay_id=replay_id).order_by(ReplayResult.position)
    with store.reading() as db:
        return row_of(db, Replay, replay_id), db.scalars(results).all()


def latest(store: Store, session_id: str | None, limit: int) -> Sequence[Replay]:
    query = select(Replay).filter_by(session_id=session_id) if session_id else select(Replay)
    with store.reading() as db:
        return db.scalars(query.order_by(Replay.created_at.desc()).limit(limit)).all()


def as_dict(result: ReplayResult) -> dict[str, Any]:
    names = "source_id", "frames_equal", "decision_before", "decision_after"
    return {name: getattr(result, name) for name in names} | result.details


def side_by_side(captures: Sequence[dict[str, Any]]) -> Iterator[str]:
    """The lines of a table of these results, each as `as_dict` gives it."""
    roles = {
        f"{score['model']} {score['version']}": "deciding" if score["deciding"] else "shadow"
        for capture in captures
        for score in capture["scores_after"]
    }
    yield from (f"{role}: {model}" for model, role in roles.items())
    rows = [["capture", "taken (UTC)", "label", "finger", "before", "after", "shadow", "frames"]]
    for c in captures:
        before, after = (
            " ".join(filter(None, [c[f"decision_{when}"], c[f"reason_{when}"]]))
            for when in ("before", "after")
        )
        shadows = ", ".join(shadow["decision"] for shadow in c["shadows"])
        taken, label = c["captured_at"][:16].replace("T", " "), c["species"] or c["label"]
        cells = c["source_id"], taken, label, c["finger"], before, after, shadows
        rows.append([*(str(cell or "-") for cell in cells), c["problem"] or "equal"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    changed = sum(c["decision_before"] != c["decision_after"] for c in captures)
    simulated = sum(capture["simulated"] for capture in captures)
    yield f"{len(captures)} captures ({simulated} simulated), {changed} decided otherwise"


def _through_drivers(player: Player, header: Header, footage: Footage) -> LiveRecording:
    tries = 0
    while True:
        recording = LiveRecording(header)
        try:
            for slot, frame in player.play(header, footage):
                recording.add(slot, frame)
            return recording
        except DeviceError:
            if (tries := tries + 1) == TRIES:
                raise


def _result(
    position: int, capture: Capture, verdicts: Sequence[Verdict], problem: str | None
) -> ReplayResult:
    def shown(score: Any) -> dict[str, Any]:
        keys = "model", "version", "score", "threshold", "deciding", "detail"
        return {key: getattr(score, key) for key in keys}

    deciding = verdicts[0]
    if deciding.score:
        deciding.score.deciding = True
    return ReplayResult(
        position=position,
        source_id=capture.id,
        frames_equal=problem is None,
        decision_before=capture.decision,
        decision_after=deciding.decision,
        details={
            "simulated": capture.simulated,
            "captured_at": capture.created_at.isoformat(),
            **{name: getattr(capture, name) for name in ("label", "species", "finger", "excluded")},
            "shadows": [
                {"version": v.score.version, "decision": v.decision, "reason": v.reason}
                for v in verdicts[1:]
                if v.score
            ],
            "reason_before": capture.reason,
            "reason_after": deciding.reason,
            "scores_before": [shown(score) for score in capture.scores],
            "scores_after": [shown(verdict.score) for verdict in verdicts if verdict.score],
            "problem": problem,
        },
    )
