"""The station's key, which signs each answer so that a door's back end can trust it."""

import json
import secrets
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from filelock import FileLock
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import ECKey

from acquisition.storage.files import sync
from swirbox.origin import Origin

ALGORITHM = "ES256"
FOLDER = "keys"


class Signer:
    """The key is read for each answer, so a rotation needs no restart."""

    def __init__(self, data_dir: Path, origin: Origin) -> None:
        # The simulator has its own key, so a back end that holds a real box's refuses its answers.
        self.path = data_dir / FOLDER / f"{origin}.json"
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        self._lock = FileLock(self.path.with_suffix(".lock"), mode=0o600)
        with self._lock:
            if not self.path.exists():
                self._replace(secrets.token_hex(8), [])
        if self.path.stat().st_mode & 0o077:
            raise ValueError(f"others can read the station's key. Run chmod 600 on {self.path}.")
        self._read()

    def sign(self, claims: dict[str, Any]) -> str:
        station, (key, *_) = self._read()
        return jwt.encode({"alg": ALGORITHM, "kid": key.kid}, claims | {"station": station}, key)

    def public_keys(self) -> list[dict[str, Any]]:
        """The key in use, and then the one before it."""
        return [dict(key.as_dict(private=False)) for key in self._read()[1]]

    def rotate(self, keep_old: bool = True) -> None:
        """With `keep_old`, the old public key stays listed, for answers that are on their way."""
        with self._lock:
            self._replace(self._read()[0], self.public_keys()[:1] if keep_old else [])

    def _read(self) -> tuple[str, list[ECKey]]:
        try:
            stored = json.loads(self.path.read_bytes())
            return stored["station"], [ECKey.import_key(key) for key in stored["keys"]]
        except (ValueError, KeyError, JoseError):
            message = f"{self.path} is damaged. Delete it, and the next start makes a new key."
            raise ValueError(message) from None

    def _replace(self, station: str, old: list[dict[str, Any]]) -> None:
        key = ECKey.generate_key("P-256", {"use": "sig", "alg": ALGORITHM}, auto_kid=True)
        with NamedTemporaryFile("w", dir=self.path.parent, delete=False) as draft:  # mode 600
            json.dump({"station": station, "keys": [key.as_dict(private=True), *old]}, draft)
        sync(Path(draft.name))
        Path(draft.name).replace(self.path)
        sync(self.path.parent)
