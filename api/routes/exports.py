"""Exports and imports. Over HTTP both keep to the folder that the configuration names."""

from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from acquisition.archive import exports, imports
from acquisition.archive.exportfolder import SUMS, ExportFolder, is_export
from acquisition.archive.exports import LeftOut
from acquisition.archive.selection import Contents, Selection
from acquisition.collection.fields import Text
from acquisition.storage.tables import Export, Import
from api.access import ADMIN, OPERATOR, Admin, Operator, TheService
from api.openapi import gives
from api.routes.jobs import JobView, Progress
from api.service import Service
from api.views import Limit, Page, View
from swirbox.errors import Conflict, NotFound

TAR = "application/x-tar"

router = APIRouter(tags=["exports"])

FolderName = Annotated[str, Field(pattern=r"^\w[\w .-]*$", max_length=60)]


class ExportView(Progress):
    path: str
    who: str
    backup: bool
    size_bytes: int
    result: LeftOut | None
    available: bool = Field(default=False, description="Whether it can be downloaded.")
    holds_erased: bool = Field(description="Something in it has been erased since: delete it.")
    deleted_at: datetime | None


class ImportRequest(imports.ImportOptions):
    export: FolderName = Field(description="A folder within the station's `export_dir`.")


class ImportFolders(View):
    directory: str
    names: list[str]


def export_folder(service: Service, name: str) -> Path:
    folder = service.settings.exports / name
    if folder.is_symlink() or not is_export(folder):
        raise NotFound("export", f"called {name} in the station's export_dir")
    return folder


@router.post("/exports/preview", dependencies=[OPERATOR])
def preview_export(service: TheService, which: Selection | None = None) -> Contents:
    """What `POST /exports` would take, with the same body."""
    return exports.preview(service.store, which or Selection())


@router.post("/exports", status_code=202)
def start_export(
    service: TheService, caller: Operator, response: Response, which: Selection | None = None
) -> ExportView:
    """The captures that match and may be shared; with no body, the whole store as a backup."""
    store, which = service.store, which or Selection()
    contents = exports.preview(store, which)
    row = exports.begin(store, contents, service.settings.exports, caller.who, named=False)
    service.jobs.start(row, partial(exports.write, store, row, which))
    response.headers["Location"] = f"/exports/{row.id}"
    return _view(service, row)


@router.get("/exports", dependencies=[OPERATOR])
def list_exports(
    service: TheService, after: Text | None = None, limit: Limit = 50
) -> Page[ExportView]:
    """Newest first, with those made on the command line."""
    rows, last = exports.page(service.store, after, limit)
    return Page(items=[_view(service, row) for row in rows], next=last)


@router.get("/exports/{export_id}", dependencies=[OPERATOR])
def read_export(service: TheService, export_id: Text) -> ExportView:
    """To cancel it, `DELETE /jobs/{export_id}`."""
    return _view(service, service.store.get(Export, export_id))


@router.get("/exports/{export_id}/archive", dependencies=[OPERATOR], response_class=gives(TAR))
def download_export(service: TheService, export_id: Text) -> StreamingResponse:
    """The folder, as a tar stream."""
    view = read_export(service, export_id)
    if view.holds_erased:
        raise Conflict("holds_erased", "something in this export has been erased: export again")
    if not view.available:
        raise Conflict("not_available", "this export is not whole, or is not in export_dir")
    exports.require_consent(service.store, export_id)
    return StreamingResponse(
        exports.archive(service.settings.exports / view.id),
        media_type=TAR,
        headers={"Content-Disposition": f'attachment; filename="swirbox-{view.id}.tar"'},
    )


@router.delete("/exports/{export_id}", status_code=204, dependencies=[ADMIN])
def delete_export(service: TheService, export_id: Text) -> None:
    """Remove its folder from `export_dir`, or note that you have removed one elsewhere."""
    exports.delete(service.store, export_id, service.settings.exports)


@router.get("/imports/folders", dependencies=[ADMIN])
def list_import_folders(service: TheService) -> ImportFolders:
    """The exports that lie in the station's `export_dir`."""
    directory = service.settings.exports
    names = sorted(folder.name for folder in directory.glob("*") if is_export(folder))
    return ImportFolders(directory=str(directory), names=names)


@router.post("/imports", status_code=202)
def start_import(service: TheService, caller: Admin, body: ImportRequest) -> JobView:
    """The job's `result` is the report. Nothing is written until all has been checked."""
    export = ExportFolder(export_folder(service, body.export))
    work = partial(imports.take_in, export=export, prefix=body.prefix or "")
    return JobView.model_validate(service.jobs.start_apart(Import(who=caller.who), work))


def _view(service: Service, row: Export) -> ExportView:
    view = ExportView.model_validate(row)
    whole = row.state == "done" and (service.settings.exports / row.id / SUMS).is_file()
    view.available = whole and not row.holds_erased
    return view
