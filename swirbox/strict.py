"""What people write, in requests and TOML files: one strict model, one reader, one wording."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from swirbox.errors import suggest

MAX_TOML_BYTES = 1 << 20
MAX_KEY_PARTS = 16  # tomllib's memory grows with the square of a dotted key's length
MAX_FAULTS = 20
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(rf"(?:^|[\[{{,])(?:{_KEY_PART}\.){{{MAX_KEY_PARTS}}}", re.MULTILINE)
# Pydantic puts the member of a union that it tried among the keys.
_TYPE_NAME = re.compile(r"(constrained-)?(bool|float|int|str)|[\w-]*\[.*\]")


class Strict(BaseModel):
    """A mistyped key is an error, not a silent default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                hint = suggest(str(key)[:100], cls.model_fields)
                raise ValueError(f"there is no setting {key!r:.100}.{hint}")
        return data

    @classmethod
    def checked(cls, data: Mapping[str, Any], source: object) -> Self:
        """`source` says in an error whose data it is."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise ValueError(f"{source}: {faults(error.errors())}") from None

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.checked(read_toml(path), path)


def faults(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's errors in one line, each after the keys that lead to it."""
    messages: dict[str, list[str]] = {}
    for error in errors:
        keys = ".".join(key for key in map(str, error["loc"]) if not _TYPE_NAME.fullmatch(key))
        messages.setdefault(keys, []).append(error["msg"].removeprefix("Value error, "))
    lines = [": ".join(filter(None, [keys, ", or ".join(m)])) for keys, m in messages.items()]
    return "; ".join(lines[:MAX_FAULTS])


def read_toml(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return parse_toml(file.read(MAX_TOML_BYTES + 1), path)


def parse_toml(data: bytes, source: object) -> dict[str, Any]:
    if len(data) > MAX_TOML_BYTES:
        raise ValueError(f"{source} is larger than {MAX_TOML_BYTES >> 20} MiB")
    try:
        if not _DEEP_KEY.search(text := data.decode("utf-8-sig")):
            return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{source} is not UTF-8 TOML: {error}") from None
    raise ValueError(f"{source} has a key of more than {MAX_KEY_PARTS} parts")
