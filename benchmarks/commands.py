"""Whole commands, on a store and on one five times its size, beside what their job must take."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from simulators import DEFAULT_MODEL
from tests.serving import SWIRBOX, swirbox


def seconds(*command: object, runs: int = 1) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run([*map(str, command)], check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def on_a_store(folder: Path, captures: int) -> None:
    store, model = ("--data-dir", folder / "data"), folder / "skin.model"
    data = "--data", folder / "data"
    counts = "--bona-fide", captures * 4 // 5, "--attacks", captures // 5
    made_s = seconds(SWIRBOX, "simulate", "dataset", *counts, *store)
    hash_s = seconds("openssl", "sha256", *folder.rglob("*.h5"))
    print(f"{captures} captures; simulate dataset makes {captures / made_s:.1f} a second")
    deciding = swirbox("model", "install", DEFAULT_MODEL, *store).stdout.strip()
    swirbox("model", "assign", deciding, "deciding", *store)
    swirbox("pad", "threshold", DEFAULT_MODEL, *data, "--bpcer", 0.05, "--out", model)
    candidate = swirbox("model", "install", model, *store).stdout.strip()
    for name, command in {
        "verify": ("verify", *store),
        "pad train skin": ("pad", "train", "skin", *data, "--out", model),
        "pad score": ("pad", "score", model, *data, "--out", folder / "scores.csv"),
        "model compare": ("model", "compare", candidate, *store),
        "print": ("print", next(folder.rglob("*.h5")), "--out", folder / "print.iso"),
        "export": ("export", folder / "out", *store),
        "import": ("import", folder / "out", "--data-dir", folder / "other"),
    }.items():
        took_s = seconds(SWIRBOX, *command)
        print(f"  {name:16}{took_s:6.2f} s {took_s / hash_s:6.1f} x hashing the files once")


if __name__ == "__main__":
    python_s = seconds(sys.executable, "-c", "import typer", runs=5)
    for words in "--help", "pad list", "sequence default", "calibrate --simulate":
        with tempfile.TemporaryDirectory() as scratch:
            store = ["--data-dir", scratch] if "--simulate" in words else []
            took_s = seconds(SWIRBOX, *words.split(), *store, runs=1 if store else 5)
        print(f"{words:22}{took_s:6.2f} s {took_s / python_s:6.1f} x importing typer")
    for count in 20, 100:
        with tempfile.TemporaryDirectory() as scratch:
            on_a_store(Path(scratch), count)
