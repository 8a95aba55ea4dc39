"""The pages. They hold no data: all that they show comes from the API, with a token."""

import shlex
import sys
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import FileResponse, RedirectResponse
from pydantic import Field

from acquisition.storage.lab import is_loopback
from api.access import CHALLENGE, TheService
from api.headers import LOCKED
from api.signin import SignIn
from api.views import View
from swirbox.errors import NotFound
from swirbox.strict import Strict

FOLDER = Path(__file__).parents[1] / "pages"
# Not left to the system's table of types, by which a module may be text/plain.
TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
ASSETS = {path.name: path for path in FOLDER.iterdir() if path.suffix in TYPES}

SCRIPTED = (
    f"{LOCKED}; script-src 'self'; connect-src 'self'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
POLICY = f"{SCRIPTED}; style-src 'self'; img-src 'self' blob:"
# The report's sandboxed frame inherits this, and a report brings its own styles and pictures.
REPORT_POLICY = (
    f"{SCRIPTED}; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-src blob:"
)

router = APIRouter(tags=["tokens"])


class Code(Strict):
    code: str = Field(max_length=100)


class Redeemed(View):
    token: str


class SignInHelp(View):
    command: str = Field(description="Followed by `--role ROLE`, it makes a token on the station.")


@router.get("/sign-in")
async def how_to_sign_in(service: TheService, request: Request) -> SignInHelp:
    """The command that makes a token. Needs no token, so only a local caller is told the paths."""
    local = request.client and is_loopback(request.client.host)
    if service.settings.behind_proxy or not local:
        return SignInHelp(command="swirbox token create --config FILE")
    program = Path(sys.argv[0]).absolute()
    words = program, "token", "create", "--data-dir", service.store.root
    return SignInHelp(command=shlex.join(map(str, words)))


@router.post("/sign-in")
async def sign_in(request: Request, body: Code) -> Redeemed:
    """Exchange the one-time code in a simulated station's printed link. Needs no token."""
    offer: SignIn | None = request.app.state.sign_in
    if token := offer and offer.redeem(body.code):
        return Redeemed(token=token)
    detail = "this link has been used or is too old: paste a token instead"
    raise HTTPException(401, detail, CHALLENGE)


@router.get("/", include_in_schema=False)
async def home() -> RedirectResponse:
    return RedirectResponse("/console")


@router.get("/console", include_in_schema=False)
async def console() -> FileResponse:
    return _page("console")


@router.get("/kiosk", include_in_schema=False)
async def kiosk() -> FileResponse:
    return _page("kiosk")


@router.get("/docs", include_in_schema=False)
async def docs() -> FileResponse:
    return _page("docs")


@router.get("/report", include_in_schema=False)
async def report() -> FileResponse:
    return _page("report", REPORT_POLICY)


@router.get("/pages/{name}", include_in_schema=False)
async def asset(name: str) -> FileResponse:
    if not (path := ASSETS.get(name)):
        raise NotFound("file", name)
    return FileResponse(path, media_type=TYPES[path.suffix])


def _page(
    name: Literal["console", "kiosk", "docs", "report"], policy: str = POLICY
) -> FileResponse:
    headers = {"Content-Security-Policy": policy, "Cross-Origin-Opener-Policy": "same-origin"}
    return FileResponse(FOLDER / f"{name}.html", headers=headers, media_type="text/html")
