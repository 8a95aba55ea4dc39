"""`swirbox export` against `cp -r`, and its memory for few captures and for many."""

import math
import os
import shutil
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

from sqlalchemy import insert, select

from acquisition.archive import exportformat
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture
from simulators.dataset import synthesise
from tests.serving import SWIRBOX

FILES = 400
ROWS = 50_000
RUNS = 3


def multiply(store: Store, count: int, with_files: bool) -> None:
    with store.writing() as db:
        first = db.execute(select(*exportformat.columns(Capture))).mappings().first()
        changes = {} if with_files else {"sha256": None, "size_bytes": 0}
        rows = [dict(first, id=uuid.uuid4().hex, **changes) for _ in range(count)]
        db.execute(insert(Capture.__table__), rows)
    for row in rows if with_files else ():
        store.files.path(row["id"]).parent.mkdir(exist_ok=True)
        shutil.copy(store.files.path(first["id"]), store.files.path(row["id"]))


def evict(folder: Path) -> None:
    for path in folder.rglob("*.h5"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def run(command: str, out: Path) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    subprocess.run(["sync", "-f", out.parent], check=True)
    start = time.perf_counter()
    timed = subprocess.Popen(f"{command} >/dev/null", shell=True)
    _, timed.returncode, usage = os.wait4(timed.pid, 0)
    took_s = time.perf_counter() - start
    assert timed.returncode == 0
    shutil.rmtree(out)
    return took_s, usage.ru_maxrss / 1e3


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "data"), Path(folder, "out")
        synthesise(data, 1, 0, 1)
        export = f"{SWIRBOX} export {out} --data-dir {data}"
        copy = f"cp -r --reflink=never {data}/captures {out}"
        with Store(data) as store:
            multiply(store, FILES - 1, with_files=True)
            gigabytes = sum(path.stat().st_size for path in data.rglob("*.h5")) / 1e9
            commands = {"export": export, "cp": copy, "cp and sync": f"{copy} && sync -f {out}"}
            for source in "in memory", "on disk":  # a real collection is larger than memory
                best = dict.fromkeys(commands, (math.inf, 0.0))
                for name in [*commands] * RUNS:
                    if source == "on disk":
                        evict(data)
                    best[name] = min(best[name], run(commands[name], out))
                export_s, few_mb = best.pop("export")
                print(f"{gigabytes:.1f} GB {source}: export, checked and synced, {export_s:.1f} s")
                for name, (took_s, _) in best.items():
                    print(
                        f"  {name} {took_s:.1f} s: export has {took_s / export_s:.2f} x its speed"
                    )
            for _ in range(ROWS // 5000):  # in parts: a child's peak memory starts at its parent's
                multiply(store, 5000, with_files=False)
        many_s, many_mb = run(export, out)
        print(
            f"peak memory: {few_mb:.0f} MB; with {ROWS} more rows {many_mb:.0f} MB, {many_s:.0f} s"
        )


if __name__ == "__main__":
    main()
