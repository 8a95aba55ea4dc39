"""`store.toml`: the servers on which a lab's stations keep one store."""

import ipaddress
import secrets
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field, FilePath, SecretStr, field_validator

from swirbox.strict import Strict, read_toml

SERVERS = "store.toml"


class Servers(Strict):
    database: SecretStr  # PostgreSQL's URL
    endpoint: Annotated[str, Field(pattern=r"^https?://[\w.:\[\]-]+/?$")]
    bucket: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.-]+$")]
    access_key: SecretStr
    secret_key: SecretStr
    region: Annotated[str, Field(pattern=r"^[\w-]+$")] = "us-east-1"
    ca_file: FilePath | None = None  # what both servers' certificates are checked against
    timeout_s: Annotated[int, Field(ge=2, le=60)] = 5

    @field_validator("endpoint")
    @classmethod
    def _is_private(cls, endpoint: str) -> str:
        url = urlsplit(endpoint)
        if url.scheme == "http" and not is_loopback(url.hostname or ""):
            raise ValueError("http:// would send fingerprints in the clear: use https://")
        return endpoint


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def servers_of(root: Path) -> Servers:
    path = root / SERVERS
    if path.stat().st_mode & 0o077:
        raise ValueError(f"{path} holds passwords, and others can read it. Run chmod 600 on it.")
    if not (find_spec("psycopg") and find_spec("botocore")):
        raise ValueError(f"{path} needs the servers' drivers: in a clone, pip install '.[lab]'")
    data = read_toml(path)
    if isinstance(data.get("ca_file"), str):
        data["ca_file"] = root / data["ca_file"]
    return Servers.checked(data, path)


def station_of(root: Path) -> str:
    """What tells this data directory from the lab's others."""
    path = root / "station"
    if not path.exists():
        path.write_text(secrets.token_hex(4))
    return path.read_text()
