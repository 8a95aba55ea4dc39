"""One capture after another, beside the longest work that a store of 250,000 captures meets.

With `--lab` the store is on PostgreSQL and S3. With `--small` all is a tenth as large.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.store import fill, key
from tests.servers import running_lab
from tests.serving import SWIRBOX, Served, swirbox

SCALE = 0.1 if "--small" in sys.argv else 1
STORED = int(250_000 * SCALE)
IMPORTED = int(90_000 * SCALE)  # with their scores, sessions and people: 200,000 rows
ERASURES = int(20 * SCALE)


def beside(served: Served, name: str, work: Callable[[], object]) -> None:
    ratios, began_s = [], time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        while not working.done():
            start = time.perf_counter()
            sequence_s = served.capture()["timing"]["sequence_s"]
            ratios.append((time.perf_counter() - start) / sequence_s)
        working.result()
    median, p99 = np.percentile(ratios, [50, 99])
    print(
        f"beside {name} ({time.perf_counter() - began_s:.0f} s), {len(ratios)} captures: "
        f"{median:.2f} x the sequence, p99 {p99:.2f} x",
        flush=True,
    )


def job(served: Served, path: str, **body: object) -> None:
    url = f"/jobs/{served.admin.post(path, json=body).raise_for_status().json()['id']}"
    while (state := served.admin.get(url).json())["state"] == "running":
        time.sleep(0.5)
    assert state["state"] == "done", state


def erase(served: Served) -> None:
    for number in range(ERASURES):
        assert served.admin.delete(f"/subjects/{key('subject', number)}").json()["scrubbed"]


def main(scratch: Path) -> None:
    data, exports = scratch / "data", scratch / "data-exports"
    fill(data, STORED)
    for site in "north", "south":
        fill(scratch / site, IMPORTED, site)
        swirbox("export", exports / site, "--data-dir", scratch / site)
    command = [SWIRBOX, "import", exports / "south", "--data-dir", data]
    with Served(data) as served:
        served.ready().capture()
        beside(served, "nothing", partial(time.sleep, 20 * SCALE))
        beside(served, f"{ERASURES} erasures", partial(erase, served))
        beside(served, "an import", partial(job, served, "/imports", export="north"))
        beside(served, "swirbox import", partial(subprocess.check_output, command))
        beside(served, "an export", partial(job, served, "/exports", site="A", label="attack"))


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        running_lab(fsync=True) if "--lab" in sys.argv else nullcontext() as lab,
    ):
        if lab:
            lab.new_store(Path(folder, "data"))
        main(Path(folder))
