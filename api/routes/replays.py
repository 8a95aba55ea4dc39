"""Replaying a stored session or an export."""

from contextlib import closing
from datetime import datetime
from typing import Self

from fastapi import APIRouter, Response
from pydantic import Field, model_validator

from acquisition.archive import replay
from acquisition.archive.replay import Pace
from acquisition.collection.fields import Text
from acquisition.outcomes import Decision, Reason
from acquisition.storage.tables import Replay, ReplayResult
from api.access import OPERATOR, TheService
from api.routes.exports import FolderName, export_folder
from api.routes.jobs import Progress
from api.views import Limit, Page, ScoreView, View
from simulators.player import Player
from swirbox.progress import Track
from swirbox.strict import Strict

router = APIRouter(prefix="/replays", tags=["replays"], dependencies=[OPERATOR])


class ReplayRequest(Strict):
    session_id: Text | None = None
    export: FolderName | None = Field(None, description="Replay this; with session_id, that part.")
    pace: Pace = "flat_out"

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.session_id or self.export):
            raise ValueError("give session_id or export")
        return self


class Shadowed(View):
    version: str
    decision: Decision
    reason: Reason | None


class Replayed(View):
    source_id: str
    captured_at: datetime | None = None  # these five, and `shadows`, are not known of an old replay
    label: str | None = None
    species: str | None = None
    finger: int | None = None
    excluded: bool = False
    frames_equal: bool
    decision_before: Decision
    decision_after: Decision
    reason_before: Reason | None
    reason_after: Reason | None
    scores_before: list[ScoreView]
    scores_after: list[ScoreView]
    shadows: list[Shadowed] = Field([], description="What each shadow model would decide.")
    simulated: bool
    problem: str | None = Field(description="Why the frames are not equal.")


class ReplaySummary(Progress):
    session_id: str | None
    export: str | None
    origin: str = "replay"


class ReplayView(ReplaySummary):
    captures: list[Replayed]


@router.post("", status_code=202)
def start_replay(service: TheService, body: ReplayRequest, response: Response) -> ReplayView:
    """It runs on a simulated box of its own, and stores no capture."""
    if body.export:
        originals = replay.exported(
            service.store, export_folder(service, body.export), body.session_id
        )
    else:
        originals = replay.stored(service.store, body.session_id or "")
    row = replay.begin(service.store, body.session_id, body.export, len(originals))

    def work(track: Track) -> None:
        with closing(Player(body.pace == "flat_out")) as player:
            replay.keep(service.store, row, originals, player, service.models, body.pace, track)

    service.jobs.start(row, work)
    response.headers["Location"] = f"/replays/{row.id}"
    return _view(row, [])


@router.get("")
def list_replays(
    service: TheService, session_id: Text | None = None, limit: Limit = 50
) -> Page[ReplaySummary]:
    """The latest, newest first."""
    rows = replay.latest(service.store, session_id, limit)
    return Page(items=[ReplaySummary.model_validate(row) for row in rows])


@router.get("/{replay_id}")
def read_replay(service: TheService, replay_id: Text) -> ReplayView:
    """`captures` grows while it runs. To cancel it, `DELETE /jobs/{replay_id}`."""
    row, results = replay.get(service.store, replay_id)
    return _view(row, list(results))


def _view(row: Replay, results: list[ReplayResult]) -> ReplayView:
    captures = [Replayed.model_validate(replay.as_dict(result)) for result in results]
    return ReplayView(**dict(ReplaySummary.model_validate(row)), captures=captures)
