"""What was answered with 201 survives; what was not leaves nothing behind."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
import pytest

from acquisition.archive.verify import verify
from acquisition.storage.store import Store
from tests.serving import Served, swirbox, until


def findings(data_dir):
    with Store(data_dir) as store:
        return vars(verify(store))


def files(data_dir):
    return [path.stem for path in data_dir.rglob("*.h5")]


def gone(processes):
    return not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in processes)


def test_kill_9_loses_nothing_answered_and_leaves_nothing_else(tmp_path):
    with Served(tmp_path) as served, ThreadPoolExecutor() as pool:
        kept = served.ready().capture(sequence="no_laser")["id"]
        children = psutil.Process(served.process.pid).children()
        call = pool.submit(served.operator.post, "/capture")
        until(lambda: any(p.stat().st_size > 1e6 for p in (tmp_path / "pending").iterdir()))
        served.process.kill()
        assert isinstance(call.exception(), httpx.TransportError)
        until(lambda: gone(children))
    assert findings(tmp_path) == {"captures": 1, "problems": {}}
    assert files(tmp_path) == [kept]

    (path,) = tmp_path.rglob("*.h5")
    with path.open("r+b") as file:
        file.seek(100_000)
        file.write(bytes([path.read_bytes()[100_000] ^ 1]))
    (stray := path.with_name("stray.h5")).touch()
    done = swirbox("verify", "--data-dir", tmp_path, "--json", check=False)
    assert done.returncode == 1 and json.loads(done.stdout)["problems"] == {
        str(path): "does not match its checksum",
        str(stray): "belongs to no capture",
    }
    path.unlink()
    assert "cannot be read" in findings(tmp_path)["problems"][str(path)]


@pytest.mark.parametrize(("event", "survives"), [("before_commit", 0), ("after_commit", 1)])
def test_a_kill_at_either_side_of_the_commit_leaves_a_whole_store(tmp_path, event, survives):
    script = f"""
import os, pathlib, sqlalchemy.event, sqlalchemy.orm
from simulators.dataset import synthesise
root = pathlib.Path({str(tmp_path)!r})
def die(_):
    if any((root / "captures").rglob("*.h5")):
        os.kill(os.getpid(), 9)
sqlalchemy.event.listen(sqlalchemy.orm.Session, {event!r}, die)
synthesise(root, 1, 0, 1, "no_laser")
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert len(files(tmp_path)) == 2
    assert findings(tmp_path) == {"captures": survives, "problems": {}}
    assert len(files(tmp_path)) == survives


def test_a_full_disk_is_named_and_loses_nothing(tmp_path, need):
    need("unshare", subprocess.run("unshare -rm true", shell=True).returncode == 0)
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=45m x "$0" && exec "$@"']
    with Served(tmp_path, prefix=[*mounted, tmp_path]) as served, ThreadPoolExecutor() as pool:
        inside = Path(f"/proc/{served.process.pid}/root{tmp_path}")
        kept = served.ready().capture(sequence="no_laser")["id"]
        call = pool.submit(served.operator.post, "/capture")
        until(lambda: any((inside / "pending").iterdir()))
        with pytest.raises(OSError, match="No space"):
            (inside / "filler").write_bytes(bytes(45_000_000))
        assert (call.result().status_code, call.result().json()["code"]) == (507, "disk_full")
        with pytest.raises(OSError, match="No space"):
            (inside / "more").write_bytes(bytes(45_000_000))
        assert served.anyone.get("/health").json()["code"] == "disk_full"
        assert served.operator.post("/capture").status_code == 507
        assert served.operator.get(f"/captures/{kept}/file").is_success
        assert files(inside) == [kept]
        for name in "filler", "more":
            (inside / name).unlink()
        assert served.ready().capture()["decision"] == "bona_fide"


def test_sigterm_finishes_the_capture_in_hand_and_ends_every_process(tmp_path):
    with Served(tmp_path) as served, ThreadPoolExecutor() as pool:
        children = psutil.Process(served.ready().process.pid).children()
        call = pool.submit(served.operator.post, "/capture")
        until(lambda: served.admin.get("/capture").json().get("phase") == "capturing")
        served.process.terminate()
        assert call.result().status_code == 201
        assert served.process.wait(30) == 0 and gone(children)
    assert not any("Traceback" in line for line in served.log)
    assert findings(tmp_path) == {"captures": 1, "problems": {}}
