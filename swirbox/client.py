"""A station's client, for a kiosk and for the back end that opens its door."""

import base64
import hashlib
import json
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from ssl import SSLContext
from typing import Any, Literal, Self

import httpx
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet

from swirbox.origin import Origin

Json = dict[str, Any]
SILENCE_S = 5  # the event stream has a heartbeat each second
ANSWER_S = 30  # for the capture itself, once a finger is there


class Problem(Exception):
    """The station refused or failed. `code` is stable, and the message is for people."""

    def __init__(self, answer: httpx.Response) -> None:
        ours = answer.headers.get("Content-Type") == "application/problem+json"
        document = answer.json() if ours else {}
        super().__init__(document.get("detail", f"{answer.status_code} {answer.reason_phrase}"))
        self.status = answer.status_code
        self.code: str | None = document.get("code")
        self.retry_after_s = int(answer.headers.get("Retry-After", 0)) if ours else 0


class NotVerified(Exception):
    """The answer must not be acted on. The message says why."""


@dataclass(frozen=True)
class Verified:
    """What the station signed."""

    id: str
    station: str
    time: float  # of the capture, in seconds since 1970
    decision: Literal["bona_fide", "attack", "undecided"]
    origin: Origin
    model: str | None  # the deciding model's version
    print: bytes | None


class Client:
    def __init__(self, url: str, token: str, tls: SSLContext | None = None) -> None:
        headers = {"Authorization": f"Bearer {token}"}
        # Without the environment's proxy, which would be shown the token and the prints.
        self._http = httpx.Client(
            base_url=url, headers=headers, verify=tls or True, trust_env=False
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def capture(
        self,
        nonce: str | None = None,
        print: Literal["png", "iso"] | None = None,
        timeout_s: float = 30,
        **fields: Any,
    ) -> Json:
        """Wait up to `timeout_s` for a finger. `fields` are the others of `POST /capture`."""
        body = {"nonce": nonce, "print": print, "timeout_s": timeout_s, **fields}
        given = {name: value for name, value in body.items() if value is not None}
        return _checked(
            self._http.post("/capture", json=given, timeout=timeout_s + ANSWER_S)
        ).json()

    def events(self) -> Iterator[tuple[str, Json]]:
        """Each event's name and data. A station that falls silent raises `httpx.ReadTimeout`."""
        with self._http.stream("GET", "/events", timeout=SILENCE_S) as stream:
            name = ""
            for line in _checked(stream).iter_lines():
                field, _, value = line.partition(": ")
                if field == "event":
                    name = value
                elif field == "data":
                    yield name, json.loads(value)

    def keys(self) -> Json:
        """The station's public keys. Fetch them once, over a line that you trust, and keep them."""
        return _checked(self._http.get("/keys")).json()


def verify(
    answer: Mapping[str, Any],
    keys: Mapping[str, Any],
    nonce: str,
    max_age_s: float = 30,
    origins: Sequence[Origin] = ("hardware",),
) -> Verified:
    """Check an answer of `POST /capture`. Act on what this returns: the rest is not signed."""
    known = KeySet.import_key_set({"keys": keys["keys"]})
    try:
        claims = jwt.decode(answer["signed"], known, ["ES256"]).claims
        image = base64.b64decode(answer["print"], validate=True) if answer.get("print") else None
    except (JoseError, KeyError, TypeError, ValueError) as error:
        raise NotVerified(f"the answer is not signed with one of these keys: {error!r}") from None
    if not nonce or claims["nonce"] != nonce:
        raise NotVerified("the answer was given for another nonce")
    if abs(age_s := time.time() - claims["iat"]) > max_age_s:
        raise NotVerified(f"the answer is {age_s:.0f} s old, or one of the two clocks is wrong")
    if claims["origin"] not in set(origins):
        raise NotVerified(f"the answer's origin is {claims['origin']}")
    if claims["print_sha256"] != (image and hashlib.sha256(image).hexdigest()):
        raise NotVerified("the print is not the one that was signed")
    same = {name: claims[name] for name in ("id", "station", "decision", "origin", "model")}
    return Verified(time=claims["iat"], print=image, **same)


def _checked(answer: httpx.Response) -> httpx.Response:
    if not answer.is_success:
        answer.read()
        raise Problem(answer)
    return answer
