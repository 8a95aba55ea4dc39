"""Telling whether two processes, or two runs, have the same code."""

import hashlib
import inspect
from functools import cache
from importlib import import_module
from pathlib import Path


@cache
def source_digest(module: str) -> str:
    """Of the whole top-level package that `module` belongs to."""
    file = Path(inspect.getfile(import_module(module)))
    depth = module.count(".") + (file.stem == "__init__")
    files = sorted(file.parents[depth - 1].rglob("*.py")) if depth else [file]
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
