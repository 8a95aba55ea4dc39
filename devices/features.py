"""A camera's GenICam features: written, then read back from the camera itself."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress

from devices.profile import Setting, Settings, alternatives
from swirbox.errors import suggest

ROUNDING = 0.01  # a camera rounds a float, such as an exposure, to its own step
EXECUTE = "execute"  # the value of a setting that is a command
COMMAND_S = 5.0


def reason(error: Exception) -> str:
    """A GenICam error's first sentence, without the C++ file and line."""
    return str(error).split(" : ")[0].split(" (file ")[0].partition("\n")[0].rstrip(". ")


def _agree(found: Setting, wanted: Setting) -> bool:
    if isinstance(found, float) and not isinstance(wanted, str):
        return math.isclose(found, wanted, rel_tol=ROUNDING)
    return found == wanted


class Features(ABC):
    """Each library brings its own binding of GenApi; this is what we ask of it."""

    refusals: tuple[type[Exception], ...]  # what the binding raises for a bad name, value or access

    @abstractmethod
    def names(self) -> list[str]:
        """The features that hold a value."""

    @abstractmethod
    def has(self, name: str) -> bool:
        """Whether this camera implements the feature or command."""

    @abstractmethod
    def read(self, name: str) -> Setting:
        """Past GenApi's cache, which would only repeat what was written."""

    @abstractmethod
    def write(self, name: str, value: Setting) -> None: ...

    @abstractmethod
    def execute(self, name: str) -> Callable[[], bool]:
        """Start a command. Gives a way to ask whether it is done."""

    @abstractmethod
    def choices(self, name: str) -> list[str]:
        """An enumeration's values; none for a feature of another kind."""

    @abstractmethod
    def xml(self) -> str: ...

    def find(self, key: str) -> str | None:
        """The first of the key's alternatives that the camera has."""
        return next(filter(self.has, alternatives(key)), None)

    def values(self, names: list[str]) -> dict[str, str]:
        """Those of the named features that can be read now."""
        found = {}
        for name in names:
            with suppress(*self.refusals):
                found[name] = str(self.read(name))
        return found

    def apply(self, settings: Settings) -> tuple[dict[str, Setting], list[str]]:
        """Write the settings in order and read them back. Gives what holds, and what is wrong."""
        held: dict[str, Setting] = {}
        refused = self._write_all(settings, held)
        # A limit can hang on a later setting, as Width's does on OffsetX.
        refused = self._write_all({key: settings[key] for key in refused}, held)
        return held, [*refused.values(), *self.differences(held)]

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

    def explain(self, key: str, fault: str) -> str:
        """A sentence on the feature's fault, or on its absence if that is the cause."""
        if not (name := self.find(key)):
            wanted = alternatives(key)
            return f"There is no feature {' or '.join(wanted)}.{suggest(wanted[0], self.names())}"
        choices = self.choices(name)
        return f"{name} {fault}." + (f" It can be {', '.join(choices)}." if choices else "")

    def _write_all(self, settings: Settings, held: dict[str, Setting]) -> dict[str, str]:
        refused = {}
        for key, wanted in settings.items():
            values = wanted if isinstance(wanted, list) else [wanted]
            if not (name := self.find(key)):
                if values and not key.endswith("?"):
                    refused[key] = self.explain(key, "")
                continue
            for value in values:
                if fault := self._write(name, value):
                    refused.setdefault(key, self.explain(name, fault))
                    continue
                refused.pop(key, None)
                if value != EXECUTE:
                    held[name] = value
                break
        return refused

    def _write(self, name: str, value: Setting) -> str | None:
        """Why the camera would not have it."""
        try:
            if value == EXECUTE:
                done, deadline = self.execute(name), time.monotonic() + COMMAND_S
                while not done():
                    if time.monotonic() > deadline:
                        return f"did not finish within {COMMAND_S:g} s"
                    time.sleep(0.01)
            else:
                self.write(name, value)
        except (TypeError, OverflowError):
            return f"cannot hold a value such as {value!r}"
        except self.refusals as error:
            with suppress(*self.refusals):  # what is fixed at the right value needs no writing
                if _agree(self.read(name), value):
                    return None
            return f"refused {value!r} ({reason(error)})"
        return None
