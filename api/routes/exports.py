"""Exports and imports. Over HTTP both keep to the folder that the configuration names."""

import shutil
import uuid
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from acquisition.archive import exports, imports
from acquisition.archive.exportfolder import SUMS, ExportFolder, is_export
from acquisition.archive.jobs import Job
from acquisition.collection.captures import Filter
from acquisition.collection.fields import Text
from acquisition.storage.tables import Export
from api.access import ADMIN, OPERATOR, Operator, TheService
from api.routes.jobs import JobView, Progress
from api.service import Service
from api.views import Limit, Page
from swirbox.errors import Conflict, NotFound
from swirbox.strict import Strict

router = APIRouter(tags=["exports"])

FolderName = Annotated[str, Field(pattern=r"^\w[\w .-]*$", max_length=60)]


class ExportView(Progress):
    path: str
    who: str
    size_bytes: int
    available: bool = Field(description="Whether it can be downloaded.")
    holds_erased: bool = Field(description="Someone in it has been erased since: delete it.")


class ImportRequest(Strict):
    export: FolderName = Field(description="A folder within the station's `export_dir`.")
    prefix: Text | None = Field(None, description="Goes before each code that clashes.")


def export_folder(service: Service, name: str) -> Path:
    folder = service.settings.exports / name
    if folder.is_symlink() or not is_export(folder):
        raise NotFound("export", f"called {name} in the station's export_dir")
    return folder


@router.post("/exports", status_code=202)
def start_export(
    service: TheService, caller: Operator, response: Response, which: Filter | None = None
) -> ExportView:
    """The captures that match; with no body, the whole store, which is a backup."""
    service.jobs.require_room()
    which, name = which or Filter(), uuid.uuid4().hex
    row = exports.begin(service.store, which, service.settings.exports / name, caller.who, name)
    view = _view(service, row)
    service.jobs.start(
        Job("export", row.total, row.id), partial(exports.write, service.store, row, which)
    )
    response.headers["Location"] = f"/exports/{row.id}"
    return view


@router.get("/exports", dependencies=[OPERATOR])
def list_exports(service: TheService, limit: Limit = 50) -> Page[ExportView]:
    """The latest, newest first, with those made on the command line."""
    return Page(items=[_view(service, row) for row in exports.latest(service.store, limit)])


@router.get("/exports/{export_id}", dependencies=[OPERATOR])
def read_export(service: TheService, export_id: Text) -> ExportView:
    """To cancel it, `DELETE /jobs/{export_id}`."""
    return _view(service, exports.get(service.store, export_id))


@router.get("/exports/{export_id}/archive", dependencies=[OPERATOR], response_class=Response)
def download_export(service: TheService, export_id: Text) -> StreamingResponse:
    """The folder, as a tar stream."""
    view = read_export(service, export_id)
    if view.holds_erased:
        raise Conflict("holds_erased", "someone in this export has been erased: export again")
    if not view.available:
        raise Conflict("not_available", "this export is not whole, or is not in export_dir")
    return StreamingResponse(
        exports.archive(service.settings.exports / view.id),
        media_type="application/x-tar",
        headers={"Content-Disposition": f'attachment; filename="swirbox-{view.id}.tar"'},
    )


@router.delete("/exports/{export_id}", status_code=204, dependencies=[ADMIN])
def delete_export(service: TheService, export_id: Text) -> None:
    """Remove its folder from `export_dir`. The record stays, as copies may."""
    row = exports.get(service.store, export_id)
    if row.state == "running":
        raise Conflict("busy", "this export is being written: cancel its job")
    if not (folder := service.settings.exports / row.id).is_dir():
        raise NotFound("folder", "of this export in export_dir")
    shutil.rmtree(folder)


@router.post("/imports", status_code=202, dependencies=[ADMIN])
def start_import(service: TheService, body: ImportRequest) -> JobView:
    """The job's `result` is the report. If it fails, nothing has changed."""
    service.jobs.require_room()
    export = ExportFolder(export_folder(service, body.export))
    work = partial(imports.take_in, service.store, export, body.prefix or "")
    return JobView.model_validate(service.jobs.start(Job("import"), work))


def _view(service: Service, row: Export) -> ExportView:
    holds_erased = exports.holds_erased(service.store, row)
    whole = row.state == "done" and (service.settings.exports / row.id / SUMS).is_file()
    derived = {"holds_erased": holds_erased, "available": whole and not holds_erased}
    stored = {name: getattr(row, name) for name in ExportView.model_fields.keys() - derived.keys()}
    return ExportView.model_validate(stored | derived)
