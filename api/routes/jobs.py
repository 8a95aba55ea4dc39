"""Following and cancelling work that runs in the background."""

from datetime import datetime
from typing import Any, get_args

from fastapi import APIRouter, HTTPException, Response
from pydantic import Field

from acquisition.archive.jobs import JobState, Kind
from acquisition.collection.fields import Text
from acquisition.storage.tables import Job, Token
from api.access import Operator, TheService
from api.views import Limit, Page, View

router = APIRouter(prefix="/jobs", tags=["jobs"])


class Progress(View):
    id: str
    created_at: datetime
    state: JobState
    stage: str | None = Field(description="What `done` and `total` count.")
    done: int
    total: int
    error: str | None = Field(description="Why it failed; `cancelled` if it was.")


class JobView(Progress):
    kind: Kind
    code: str | None = Field(description="As a problem document's, if it was refused.")
    result: Any


@router.get("")
def list_jobs(
    service: TheService, caller: Operator, kind: Kind | None = None, limit: Limit = 100
) -> Page[JobView]:
    """The latest, newest first."""
    kinds = [each for each in _kinds_for(caller) if kind in (None, each)]
    return Page(items=[JobView.model_validate(job) for job in service.jobs.latest(kinds, limit)])


@router.get("/{job_id}")
def read_job(service: TheService, caller: Operator, job_id: Text) -> JobView:
    """A replay's or an export's id is also its job's."""
    return JobView.model_validate(_allowed(caller, service.store.get(Job, job_id)))


@router.delete("/{job_id}", status_code=202, response_class=Response)
def cancel_job(service: TheService, caller: Operator, job_id: Text) -> None:
    """It stops after the capture in hand, and is then `failed`."""
    service.jobs.cancel(_allowed(caller, service.store.get(Job, job_id)).id)


def _kinds_for(caller: Token) -> tuple[Kind, ...]:
    return get_args(Kind) if caller.role == "admin" else ("replay", "export")


def _allowed(caller: Token, job: Job) -> Job:
    if job.kind not in _kinds_for(caller):
        raise HTTPException(403, "this needs the role admin")
    return job
