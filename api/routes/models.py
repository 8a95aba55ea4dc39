"""Installing and comparing PAD models, and choosing the one that decides."""

from datetime import datetime
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from acquisition.archive.rescoring import rescore_all
from acquisition.collection.captures import Filter
from acquisition.scoring.comparison import Comparison, compare, rivals, set_threshold
from acquisition.scoring.models import ModelRole
from acquisition.storage.tables import InstalledModel, Rescoring
from api.access import ADMIN, OPERATOR, Admin, TheService
from api.limits import upload
from api.openapi import takes
from api.routes.jobs import JobView
from api.service import Service
from api.views import Page, View
from pad.modelfile import Card
from pad.thresholds import Aim
from swirbox.strict import Strict

MAX_MODEL_BYTES = 512 << 20

router = APIRouter(prefix="/models", tags=["models"])


class ModelView(View):
    id: str = Field(validation_alias="version", description="The model's version.")
    role: ModelRole
    card: Card
    created_at: datetime
    problem: str | None = Field(None, description="Why one that is in use gives this box no score.")


class Assignment(Strict):
    role: ModelRole


class NewThreshold(Strict):
    bpcer: float | None = Field(None, description="The share of real fingers to reject.")
    apcer: float | None = Field(None, description="The share of the worst species to accept.")
    captures: Filter = Filter()


def _view(service: Service, row: InstalledModel) -> ModelView:
    problem = {"problem": service.models.problem(row.version)}
    return ModelView.model_validate(row).model_copy(update=problem)


@router.get("", dependencies=[OPERATOR])
def list_models(service: TheService) -> Page[ModelView]:
    """The installed models, oldest first."""
    service.models.refresh()
    return Page(items=[_view(service, row) for row in service.models.listing()])


@router.post("", status_code=201, dependencies=[ADMIN], openapi_extra=takes("A model file."))
async def install_model(service: TheService, request: Request) -> ModelView:
    """It stays idle until it is given a role. Installing one again mends its file."""
    data = await upload(request, MAX_MODEL_BYTES)
    return _view(service, await run_in_threadpool(service.models.install, data, "idle"))


@router.put("/{version}", dependencies=[ADMIN])
def assign_role(service: TheService, version: str, body: Assignment) -> ModelView:
    """`deciding` takes over from the model that decided until now, after a trial capture."""
    return _view(service, service.models.assign(version, body.role))


@router.delete("/{version}", status_code=204, dependencies=[ADMIN])
def delete_model(service: TheService, version: str) -> None:
    """Any but the one that decides. The scores that it gave stay with their captures."""
    service.models.delete(version)


@router.post("/{version}/rescore", status_code=202)
def rescore_captures(
    service: TheService,
    caller: Admin,
    version: str,
    which: Filter | None = None,
    missing: bool = False,
) -> JobView:
    """Add this model's score to each stored capture that matches. No decision changes.

    With `missing`, only to those that a comparison lacks.
    """
    file, scheduler = service.models.file(version), service.settings.scheduler
    work = partial(rescore_all, service.store, which or Filter(), file, missing, scheduler)
    return JobView.model_validate(service.jobs.start(Rescoring(who=caller.who), work))


@router.get("/{version}/comparison", dependencies=[OPERATOR])
def compare_model(
    service: TheService, version: str, which: Annotated[Filter, Query()]
) -> Comparison:
    """This model beside the deciding one, on the captures that neither was fitted on.

    It rests on stored scores, from running in shadow or from rescoring, and on today's labels.
    The rates also leave out what set a threshold, and people whom either was fitted on.
    """
    return compare(service.store, rivals(service.models, version), which)


@router.post("/{version}/threshold", status_code=201, dependencies=[ADMIN])
def set_model_threshold(service: TheService, version: str, body: NewThreshold) -> ModelView:
    """Install a copy, idle, whose threshold comes from its scores of people who are new to it.

    With neither `bpcer` nor `apcer`, the threshold lies where the two are equal.
    """
    file, aim = service.models.file(version), Aim(body.bpcer, body.apcer)
    return _view(service, set_threshold(service.store, service.models, file, aim, body.captures))
