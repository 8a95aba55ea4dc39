"""Models' settings as people type them: `key=value`, or `kind.key=value` for one kind."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError

from pad.model import ModelSettings, kinds, model_class


def checked_settings(kind: str, settings: Mapping[str, Any]) -> ModelSettings:
    return model_class(kind).Settings.checked(settings, f"the settings of {kind}")


def parse_settings(
    pairs: Iterable[str], names: Sequence[str], strict: bool = True
) -> dict[str, dict[str, Any]]:
    """Each kind's settings. A bare key goes to every kind that has it, unless it has its own."""
    fields = {kind: model_class(kind).Settings.model_fields for kind in names}
    settings: dict[str, dict[str, Any]] = {kind: {} for kind in names}
    for pair in sorted(pairs, key=lambda pair: "." in pair.partition("=")[0]):
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise ValueError(f"write a setting as key=value, not {pair!r}")
        only, _, key = name.rpartition(".")
        key = key.lower().replace("-", "_")
        takers = [kind for kind in names if only in ("", kind) and key in fields[kind]]
        if strict and not takers:
            known = [f"{k} has {', '.join(fields[k]) or 'none'}" for k in names if only in ("", k)]
            hint = "; ".join(known) or f"the models are {', '.join(names)}"
            raise ValueError(f"there is no setting {name!r}: {hint}")
        for kind in takers:
            settings[kind][key] = _value(text, fields[kind][key].annotation)
    return settings


def _value(text: str, annotation: Any) -> Any:
    """The first reading that the setting's type takes: JSON, plain text, or a list with commas."""
    readings: list[Any] = [text, [item.strip() for item in text.split(",")]]
    with suppress(ValueError):
        readings.insert(0, json.loads(text))
    for reading in readings:
        with suppress(ValidationError):
            TypeAdapter(annotation).validate_python(reading)
            return reading
    return text


def catalogue() -> list[dict[str, Any]]:
    """Every installed kind with its default settings. One broken plug-in hides no other."""
    entries = []
    for kind in kinds():
        entry: dict[str, Any] = {"name": kind, "one_class": None, "settings": {}, "error": None}
        try:
            model = model_class(kind)
        except Exception as error:
            entry["error"] = f"cannot be loaded: {error}"
        else:
            entry["one_class"] = model.one_class
            for key, field in model.Settings.model_fields.items():
                required = field.is_required()
                entry["settings"][key] = (
                    None if required else field.get_default(call_default_factory=True)
                )
        entries.append(entry)
    return entries
