"""The HTTP application."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from api.headers import SafeHeaders
from api.limits import BodyLimit
from api.openapi import Documented, problems
from api.problems import handle_errors
from api.routes import (
    analysis,
    box,
    calibration,
    capture,
    captures,
    erasures,
    exports,
    jobs,
    keys,
    lists,
    live,
    models,
    pages,
    pais,
    prints,
    replays,
    reports,
    sessions,
    simulator,
    subjects,
    tokens,
)
from api.service import Service
from api.signin import SignIn
from api.streams import EndWhenRevoked

ROUTES = (
    capture,
    keys,
    live,
    captures,
    subjects,
    erasures,
    pais,
    lists,
    sessions,
    box,
    calibration,
    models,
    tokens,
    simulator,
    analysis,
    prints,
    reports,
    pages,
    replays,
    exports,
    jobs,
)


def create_app(service: Service, sign_in: SignIn | None = None) -> FastAPI:
    app = Documented(
        title="swirbox",
        version=version("swirbox"),
        responses=problems(),
        generate_unique_id_function=lambda route: route.name,  # a generated client's method
        docs_url=None,  # FastAPI's pages load from the internet
        redoc_url=None,
    )
    app.state.service = service
    app.state.sign_in = sign_in
    app.add_middleware(EndWhenRevoked)
    app.add_middleware(BodyLimit)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=service.settings.allowed_origins,
        allow_methods=["*"],
        allow_headers=["Authorization", "Idempotency-Key"],
        allow_private_network=True,  # Chrome asks before a page may call a local address
        expose_headers=["Location", "Retry-After"],
    )
    app.add_middleware(SafeHeaders)
    handle_errors(app)
    for module in ROUTES:
        app.include_router(module.router)
    return app
