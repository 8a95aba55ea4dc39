"""Installing PAD models, and choosing the one that decides."""

from datetime import datetime
from functools import partial

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from acquisition.archive.jobs import Job
from acquisition.archive.rescoring import rescore_all
from acquisition.collection.captures import Filter
from acquisition.scoring.models import ModelRole
from api.access import ADMIN, OPERATOR, TheService
from api.limits import upload
from api.routes.jobs import JobView
from api.views import Page, View
from pad.modelfile import Card
from swirbox.strict import Strict

MAX_MODEL_BYTES = 512 << 20

router = APIRouter(prefix="/models", tags=["models"])


class ModelView(View):
    id: str = Field(validation_alias="version", description="The model's version.")
    role: ModelRole
    card: Card
    created_at: datetime


class Assignment(Strict):
    role: ModelRole


@router.get("", dependencies=[OPERATOR])
def list_models(service: TheService) -> Page[ModelView]:
    return Page(items=[ModelView.model_validate(row) for row in service.models.listing()])


@router.post("", status_code=201, dependencies=[ADMIN])
async def install_model(service: TheService, request: Request) -> ModelView:
    """The body is a model file. It stays idle until it is given a role."""
    data = await upload(request, MAX_MODEL_BYTES)
    return ModelView.model_validate(await run_in_threadpool(service.models.install, data))


@router.put("/{version}", dependencies=[ADMIN])
def assign_role(service: TheService, version: str, body: Assignment) -> ModelView:
    """`deciding` takes over from the model that decided until now."""
    return ModelView.model_validate(service.models.assign(version, body.role))


@router.post("/{version}/rescore", status_code=202, dependencies=[ADMIN])
def rescore(service: TheService, version: str, which: Filter | None = None) -> JobView:
    """Add this model's score to each stored capture that matches. No decision changes."""
    service.jobs.require_room()
    scorer, scheduler = service.models.scorer(version), service.settings.scheduler
    work = partial(rescore_all, service.store, which or Filter(), scorer, scheduler)
    return JobView.model_validate(service.jobs.start(Job("rescore"), work))
