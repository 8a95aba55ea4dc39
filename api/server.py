"""The service's process: listens, says how to reach it, and stops in good order."""

import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from types import FrameType

import uvicorn

from acquisition.storage import tokens
from acquisition.storage.outages import Unavailable
from acquisition.storage.store import Store
from api import logs
from api.connections import Listener
from api.service import Service, running
from api.settings import Settings
from api.signin import LIFETIME_S, SignIn

START_TOKEN = "simulator start-up"
FIRST_START_S = 5.0
STOP_S = 10


class Server(uvicorn.Server):
    def __init__(self, service: Service, sign_in: SignIn | None, listener: Listener) -> None:
        from api.app import create_app  # slow to import, so done while the box starts

        config = uvicorn.Config(
            create_app(service, sign_in),
            ssl_certfile=service.settings.tls_certificate,
            ssl_keyfile=service.settings.tls_key,
            loop="asyncio",  # uvloop would accept connections behind the listener's back
            log_config=None,
            access_log=False,  # a URL can name a subject
            server_header=False,
            timeout_graceful_shutdown=STOP_S,
        )
        config.load()
        config.loaded_app = listener.following(config.loaded_app)
        super().__init__(config)
        self._service = service

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._service.station.stop()
        super().handle_exit(sig, frame)


def serve(settings: Settings) -> None:
    logs.start()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: sys.exit())  # unwinds, which turns everything off
    with (
        running(settings) as service,
        Listener(settings.host, settings.port) as listener,
        _start_token(service.store) if settings.simulate else nullcontext() as token,
    ):
        sign_in = SignIn(token) if token else None
        server = Server(service, sign_in, listener)
        service.station.box.tried.wait(FIRST_START_S)
        print(_welcome(settings, listener.getsockname()[1], token, sign_in), flush=True)
        gc.freeze()  # or each full collection would hold up a capture
        gc.enable()
        server.run([listener])


@contextmanager
def _start_token(store: Store) -> Iterator[str]:
    """An admin token for this run alone, since it is printed."""
    name = f"{START_TOKEN} {store.station}".strip()
    for left in tokens.listing(store):
        if left.name == name and not left.revoked_at:
            tokens.revoke(store, left.id)
    row, secret = tokens.create(store, "admin", name)
    try:
        yield secret
    finally:
        with suppress(Unavailable):  # then this station's next start does
            tokens.revoke(store, row.id)


def _welcome(settings: Settings, port: int, token: str | None, sign_in: SignIn | None) -> str:
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    url = f"{'https' if settings.tls_certificate else 'http'}://{host}:{port}"
    if not sign_in:
        return f"swirbox is serving at {url} (the console is at /console)"
    return (
        f"swirbox is serving a SIMULATED box at {url}\n"
        f"Open the console (the link signs in once, within {LIFETIME_S // 60} minutes):\n"
        f"  {url}/console#code={sign_in.code}\n"
        f"Admin token, until this stops: {token}\n"
        "Take a capture:\n"
        f'  curl -X POST -H "Authorization: Bearer {token}" {url}/capture'
    )
