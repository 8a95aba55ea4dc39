"""The reports of `swirbox pad evaluate --out DATA_DIR/reports/NAME`."""

from datetime import datetime

from fastapi import APIRouter
from fastapi.responses import FileResponse

from acquisition.collection import reports
from api.access import OPERATOR, TheService
from api.openapi import gives
from api.views import Page, View

router = APIRouter(prefix="/reports", tags=["models"], dependencies=[OPERATOR])


class ReportView(View):
    id: str
    created_at: datetime


@router.get("")
def list_reports(service: TheService) -> Page[ReportView]:
    """Those that `swirbox pad evaluate --out DATA_DIR/reports/NAME` wrote, newest first."""
    return Page(items=[ReportView.model_validate(row) for row in reports.listing(service.store)])


@router.get("/{report_id}", response_class=gives("text/html"))
def read_report(service: TheService, report_id: str) -> FileResponse:
    """One HTML file that needs no other."""
    path = reports.get(service.store, report_id).path
    return FileResponse(path, media_type="text/html", filename=path.name)
