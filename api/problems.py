"""Every error is an RFC 9457 problem document with a stable `code`."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from sqlalchemy.exc import DataError, OperationalError
from starlette.exceptions import HTTPException

from acquisition.storage.outages import Unavailable
from devices.errors import DeviceError
from swirbox.errors import Conflict, DiskFull, NotFound, Refusal, TooOften
from swirbox.strict import faults

MEDIA_TYPE = "application/problem+json"
STATUS = {NotFound: 404, Conflict: 409, DiskFull: 507}
RETRY = {"Retry-After": "1"}

log = logging.getLogger(__name__)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str
    device: str | None = None


def problem(
    status: int,
    code: str,
    detail: str,
    device: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> JSONResponse:
    title = HTTPStatus(status).phrase
    detail = detail.encode(errors="replace").decode()  # it may quote half a surrogate pair
    body = Problem(title=title, status=status, code=code, detail=detail, device=device)
    return JSONResponse(body.model_dump(exclude_none=True), status, headers, MEDIA_TYPE)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(Refusal)
    async def refused(_: Request, error: Refusal) -> JSONResponse:
        status = next((STATUS[kind] for kind in type(error).__mro__ if kind in STATUS), 422)
        return problem(status, error.code, error.message)

    @app.exception_handler(FileNotFoundError)
    async def gone(_: Request, error: FileNotFoundError) -> JSONResponse:
        log.warning("a request needed a file that is gone: %s", error)
        return problem(404, "not_found", "the file has been erased, or is missing from the store")

    @app.exception_handler(TooOften)
    async def too_often(_: Request, error: TooOften) -> JSONResponse:
        return problem(429, error.code, error.message, headers={"Retry-After": str(error.wait_s)})

    @app.exception_handler(DeviceError)
    async def device_failed(_: Request, error: DeviceError) -> JSONResponse:
        return problem(503, error.code, str(error), error.device, RETRY)

    @app.exception_handler(OperationalError)
    async def database_failed(_: Request, error: OperationalError) -> JSONResponse:
        log.error("the database failed: %s", error.orig)
        return problem(503, "database_unavailable", "the database did not answer", headers=RETRY)

    @app.exception_handler(Unavailable)
    async def server_away(_: Request, error: Unavailable) -> JSONResponse:
        if error.__cause__ or error.__context__:  # else it is known, and in the log already
            log.error("%s", error, extra={"code": error.code})
        return problem(503, error.code, error.message, headers=RETRY)

    @app.exception_handler(DataError)
    async def unstorable(_: Request, error: DataError) -> JSONResponse:
        return problem(422, "invalid_request", "a text holds a NUL, or a number is too large")

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        detail = faults(error.errors())
        if isinstance(error.body, bytes):
            detail = "send the body with the header Content-Type: application/json"
        return problem(422, "invalid_request", detail)

    @app.exception_handler(HTTPException)
    async def http(_: Request, error: HTTPException) -> JSONResponse:
        codes = {413: "too_large"}  # the status's own name differs between Pythons
        code = codes.get(error.status_code) or HTTPStatus(error.status_code).name.lower()
        return problem(error.status_code, code, error.detail, headers=error.headers)

    @app.exception_handler(Exception)
    async def bug(_: Request, error: Exception) -> JSONResponse:
        return problem(500, "internal_error", "the service's log has the cause")
