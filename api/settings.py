"""A station's configuration file."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import DirectoryPath, Field, FilePath, model_validator

from acquisition.collection.fields import Text
from acquisition.storage.lab import is_loopback
from api.paths import DEFAULT_DATA_DIR
from swirbox.strict import Strict, read_toml

PATHS = "data_dir", "export_dir", "profile", "sequences", "tls_certificate", "tls_key"

# As a browser sends it: no path, no capitals, and no wildcard.
WebOrigin = Annotated[str, Field(pattern=r"^https?://[a-z0-9.:\[\]-]+$")]


class Settings(Strict):
    simulate: bool = False
    box_seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None  # of a simulated fleet's box
    data_dir: Path = DEFAULT_DATA_DIR
    export_dir: Path | None = None  # for exports and imports over HTTP
    site: Text | None = None  # for sessions that name none
    profile: FilePath | None = None  # laid over the paper's box
    sequences: DirectoryPath | None = None  # beside the built-in ones
    model_timeout_s: Annotated[float, Field(gt=0, le=60)] = 2.0  # after the last frame
    kiosk_retention_hours: Annotated[float, Field(ge=0, le=1e6)] = 0  # 0 keeps no frames
    kiosk_sequence: str = "default"
    kiosk_captures_per_minute: Annotated[int, Field(ge=1, le=1000)] = 30  # for each token
    scheduler: str | None = None  # a Dask cluster's address, for rescoring

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    behind_proxy: bool = False  # a proxy in front does the TLS
    allowed_origins: tuple[WebOrigin, ...] = ()  # of pages elsewhere that may call the API

    @property
    def exports(self) -> Path:
        """By default beside the data directory: within it, they would outlast an erasure."""
        return self.export_dir or Path(f"{self.data_dir.resolve()}-exports")

    @property
    def kiosk_retention_limit(self) -> float | None:
        """Frames keep the limit that they were taken under, unless the file gives one."""
        given = "kiosk_retention_hours" in self.model_fields_set
        return self.kiosk_retention_hours if given else None

    @model_validator(mode="after")
    def _only_a_simulated_box_has_a_seed(self) -> Self:
        if self.box_seed is not None and not self.simulate:
            raise ValueError("box_seed chooses a simulated box, so it needs simulate")
        return self

    @model_validator(mode="after")
    def _tokens_travel_in_private(self) -> Self:
        if bool(self.tls_certificate) != bool(self.tls_key):
            raise ValueError("give both tls_certificate and tls_key")
        if not (is_loopback(self.host) or self.tls_certificate or self.behind_proxy):
            raise ValueError(
                f"listening on {self.host} would send tokens and fingerprints in the clear: "
                "set tls_certificate and tls_key, or behind_proxy = true"
            )
        return self


def load_settings(path: Path | None, **options: Any) -> Settings:
    """The file's settings, with paths taken from its folder, under the command line's options."""
    data = read_toml(path) if path else {}
    for key in PATHS:
        if path and isinstance(data.get(key), str):
            data[key] = path.parent / Path(data[key]).expanduser()
    given = {key: value for key, value in options.items() if value is not None}
    return Settings.checked(data | given, path or "the options")
