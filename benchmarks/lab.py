"""A store on PostgreSQL and S3, both on this computer, beside one in a data directory."""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from acquisition import dataset
from benchmarks import store
from benchmarks.capture import latency
from tests.acquisition.tiny import CONSENT
from tests.servers import Lab, running_lab
from tests.serving import Served

CAPTURES = 10


def captures(folder: Path) -> None:
    with Served(folder) as served:
        served.ready().capture()
        print(f"{folder.name}: POST /capture: {latency(served, captures=CAPTURES)}")
        subject = served.admin.post("/subjects", json={"code": "S", "consent": CONSENT}).json()
        session = served.admin.post("/sessions", json={"subject_id": subject["id"]}).json()
        for _ in range(3):
            served.capture(session_id=session["id"], label="bona_fide")
    examples = dataset.examples(folder)
    times_s = []
    for example in examples:
        start = time.perf_counter()
        example.load().read("swir_1450")
        times_s.append(time.perf_counter() - start)
    print(f"{folder.name}: one frame of an example: {min(times_s) * 1e3:.0f} ms")


def large_store(lab: Lab, scratch: Path) -> None:
    name = lab.new_store(scratch / "full")
    lab.new_store(scratch / "empty")
    store.fill(scratch / "full", 250_000)
    lab.database.sql("VACUUM ANALYZE", name)  # as autovacuum would have, over the months
    store.measure(scratch / "full", scratch / "empty")


if __name__ == "__main__":
    if not shutil.which("weed"):
        sys.exit("this needs PostgreSQL, and SeaweedFS's `weed` on PATH")
    with tempfile.TemporaryDirectory() as scratch, running_lab(fsync=True) as lab:
        if "--large" in sys.argv:  # benchmarks.store's 250,000 captures: several minutes
            large_store(lab, Path(scratch))
        else:
            lab.new_store(Path(scratch, "servers"))
            for where in "folder", "servers":
                captures(Path(scratch, where))
