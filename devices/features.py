"""A camera's GenICam features: written, then read back from the camera itself."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress

from devices.profile import Setting
from swirbox.errors import suggest

ROUNDING = 0.01  # a camera rounds a float, such as an exposure, to its own step


def reason(error: Exception) -> str:
    """A GenICam error's first sentence, without the C++ file and line."""
    return str(error).split(" : ")[0].split(" (file ")[0].partition("\n")[0].rstrip(". ")


def _agree(found: Setting, wanted: Setting) -> bool:
    if isinstance(found, float) and not isinstance(wanted, str):
        return math.isclose(found, wanted, rel_tol=ROUNDING)
    return found == wanted


class Features(ABC):
    """pypylon and harvesters each bring their own binding of GenApi; this is what we ask of it."""

    refusals: tuple[type[Exception], ...]  # what the binding raises for a bad name, value or access

    @abstractmethod
    def names(self) -> list[str]:
        """The features that hold a value."""

    @abstractmethod
    def read(self, name: str) -> Setting:
        """Past GenApi's cache, which would only repeat what was written."""

    @abstractmethod
    def write(self, name: str, value: Setting) -> None: ...

    @abstractmethod
    def choices(self, name: str) -> list[str]:
        """An enumeration's values; none for a feature of another kind."""

    def values(self, names: list[str]) -> dict[str, str]:
        """Those of the named features that can be read now."""
        found = {}
        for name in names:
            with suppress(*self.refusals):
                found[name] = str(self.read(name))
        return found

    def apply(self, settings: Mapping[str, Setting]) -> list[str]:
        """Write every setting in order and read all back. Gives what is wrong."""
        refused = self._write_all(settings)
        # A limit can hang on a later setting, as Width's does on OffsetX.
        refused = self._write_all({name: settings[name] for name in refused})
        written = {name: value for name, value in settings.items() if name not in refused}
        return [*refused.values(), *self.differences(written)]

    def differences(self, settings: Mapping[str, Setting]) -> list[str]:
        faults = []
        for name, wanted in settings.items():
            try:
                found = self.read(name)
            except self.refusals as error:
                faults.append(self.explain(name, f"cannot be read ({reason(error)})"))
                continue
            if not _agree(found, wanted):
                faults.append(f"{name} is {found!r}, not {wanted!r}.")
        return faults

    def explain(self, name: str, fault: str) -> str:
        """A sentence on the feature's fault, or on its absence if that is the cause."""
        names = self.names()
        if name not in names:
            return f"There is no feature {name}.{suggest(name, names)}"
        choices = self.choices(name)
        return f"{name} {fault}." + (f" It can be {', '.join(choices)}." if choices else "")

    def _write_all(self, settings: Mapping[str, Setting]) -> dict[str, str]:
        refused = {}
        for name, value in settings.items():
            try:
                self.write(name, value)
            except (TypeError, OverflowError):
                refused[name] = self.explain(name, f"cannot hold a value such as {value!r}")
            except self.refusals as error:
                refused[name] = self.explain(name, f"refused {value!r} ({reason(error)})")
        return refused
