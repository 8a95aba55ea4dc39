"""Following and cancelling work that runs in the background."""

from datetime import datetime
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from pydantic import Field

from acquisition.archive.jobs import Job, JobState, Kind
from acquisition.storage.tables import Token
from api.access import Operator, TheService
from api.views import Page, View

router = APIRouter(prefix="/jobs", tags=["jobs"])


class Progress(View):
    id: str
    created_at: datetime
    state: JobState
    done: int
    total: int
    error: str | None = Field(description="Why it failed; `cancelled` if it was.")


class JobView(Progress):
    kind: Kind
    code: str | None = Field(description="As a problem document's, if it was refused.")
    result: Any


@router.get("")
def list_jobs(service: TheService, caller: Operator) -> Page[JobView]:
    """The latest since the service started, newest first."""
    jobs = [job for job in service.jobs.listing() if _open_to(caller, job)]
    return Page(items=[JobView.model_validate(job) for job in jobs])


@router.get("/{job_id}")
def read_job(service: TheService, caller: Operator, job_id: str) -> JobView:
    """A replay's or an export's id is also its job's."""
    return JobView.model_validate(_allowed(caller, service.jobs.get(job_id)))


@router.delete("/{job_id}", status_code=202, response_class=Response)
def cancel_job(service: TheService, caller: Operator, job_id: str) -> None:
    """It stops after the capture in hand, and is then `failed`."""
    _allowed(caller, service.jobs.get(job_id)).stop = "cancelled"


def _open_to(caller: Token, job: Job) -> bool:
    return caller.role == "admin" or job.kind in ("replay", "export")


def _allowed(caller: Token, job: Job) -> Job:
    if not _open_to(caller, job):
        raise HTTPException(403, "this needs the role admin")
    return job
