"""A data directory that is damaged, full, or being scrubbed."""

import random
import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy import event

from acquisition.archive import erasure
from acquisition.archive.verify import verify
from acquisition.collection import lists
from acquisition.collection.rows import BATCH
from acquisition.storage import background, database
from acquisition.storage.store import Store
from acquisition.storage.tables import Subject
from tests.acquisition import tiny
from tests.acquisition.test_exports import export
from tests.serving import until

FROZEN = Path(__file__).parents[1] / "format1/store"


@pytest.fixture
def root(tmp_path):
    return shutil.copytree(FROZEN, tmp_path / "a st%41re?#é")


def snapshot(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


@pytest.mark.parametrize("left", [None, b"", bytes(8192), "no tables"], ids=range(4))
def test_a_lost_database_beside_captures_is_refused_and_nothing_is_touched(root, left):
    (path := root / "swirbox.db").unlink()
    if left == "no tables":
        with closing(sqlite3.connect(path)) as db:
            db.execute("VACUUM")
    elif left is not None:
        path.write_bytes(left)
    before = snapshot(root)
    with pytest.raises(ValueError, match=r"beside 4 capture file|is not a database"):
        Store(root, create=True)
    assert snapshot(root) == before


def test_verify_names_each_damaged_model_and_calibration_and_a_zeroed_page(root):
    cut, missing, swapped = sorted(root.glob("models/*"))
    (calibration,) = root.glob("calibrations/*")
    missing.replace(swapped)
    for path in cut, calibration:
        path.write_bytes(path.read_bytes()[:-200])
    with Store(root) as store:
        problems = verify(store).problems
        assert set(problems) == set(map(str, [cut, missing, swapped, calibration.parent]))
        assert calibration.name in problems[str(calibration.parent)]
    with closing(sqlite3.connect(root / "swirbox.db")) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'scores'").fetchone()
    with (root / "swirbox.db").open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(bytes(4096))
    with Store(root) as store:
        assert verify(store).problems[str(root / "swirbox.db")].startswith("is damaged")
        with pytest.raises(ValueError, match=r"swirbox\.db is damaged"):
            export(store)


def test_scrubbing_clears_what_secure_delete_leaves_and_spoils_nothing_beside_a_writer(tmp_path):
    path, chance, stopped = tmp_path / "rows.db", random.Random(0), threading.Event()

    def connect():
        db = sqlite3.connect(path, timeout=30)
        db.executescript("PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON; PRAGMA synchronous=OFF")
        return closing(db)

    def add(db, count):
        rows = [
            (
                chance.choice(["KEEP", "GONE"]) + f"{chance.getrandbits(64):x}",
                chance.randrange(9000),
            )
            for _ in range(count)
        ]
        rows = [(key[::-1], "x" * (size if size % 50 == 0 else size % 200)) for key, size in rows]
        with db:
            db.executemany("INSERT INTO t VALUES (?, ?)", rows)
        return count

    def keep_writing():
        with connect() as db:
            while not stopped.wait(0.002):
                with db:
                    db.execute("INSERT INTO t VALUES (?, '')", [f"{chance.getrandbits(64):x}"])
                added.append(1)

    def traces():  # by another process, which has no locks to lose
        script = "import sys; print(open(sys.argv[1], 'rb').read().count(b'ENOG'))"
        return int(subprocess.check_output([sys.executable, "-c", script, path]))

    with connect() as db:
        db.execute("CREATE TABLE t (key TEXT PRIMARY KEY, filler TEXT)")
        added = [add(db, 30_000)]
        with db:
            added.append(-db.execute("DELETE FROM t WHERE key LIKE '%ENOG'").rowcount)
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        assert traces() > 0
        (writer := threading.Thread(target=keep_writing)).start()
        try:
            assert database.scrub(path)
        finally:
            stopped.set()
            writer.join()
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        assert traces() == 0
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("SELECT count(*) FROM t").fetchone() == (sum(added),)


def test_long_work_rests_during_a_capture_and_only_then(root, monkeypatch):
    def sleep(seconds):
        clock[0] += seconds

    def took_s():
        began_s = clock[0]
        for _ in background.giving_way(store)(range(101), "Working"):
            sleep(0.1)
        return clock[0] - began_s

    clock = [0.0]
    monkeypatch.setattr(
        background, "time", SimpleNamespace(monotonic=lambda: clock[0], sleep=sleep)
    )
    with Store(root) as store:
        with store.capturing():
            assert took_s() == pytest.approx(50, abs=2)
        assert took_s() == pytest.approx(10.1)


def test_on_a_full_disk_one_can_export_erase_and_expire(tmp_path, need):
    need("unshare", subprocess.run("unshare -rm true", shell=True).returncode == 0)
    script = """
import contextlib, pathlib, sys
from acquisition.archive import erasure, retention
from acquisition.storage.store import Store
from tests.acquisition import test_exports, test_retention, tiny
root = pathlib.Path(sys.argv[1])
with Store(root, create=True) as store:
    tiny.capture(store, ann := tiny.person(store, "S001"))
    kiosk = test_retention.kiosk_capture(store, ann.created_at, hours=0)
erase = lambda store: erasure.erase(store, ann.subject_id, "me")
for way_out in test_exports.export, retention.expire, erase:
    with contextlib.suppress(OSError), (root / "filler").open("ab", buffering=0) as filler:
        while filler.write(bytes(4096)):
            pass
    with Store(root) as store:
        assert store.free_bytes() < 3 << 20 and way_out(store)
assert not list(root.rglob("*.h5")) and len(list(root.parent.rglob("out/captures/*/*.h5"))) == 1
"""
    (root := tmp_path / "data").mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=12m x "$0" && exec "$@"', root]
    subprocess.run([*mounted, sys.executable, "-c", script, root], check=True)


def test_a_list_is_added_in_short_writes_even_while_one_capture_follows_another(root):
    saved = "code\n" + "\n".join(f"L{number}" for number in range(3 * BATCH))
    with Store(root) as store, store.capturing():
        commits = []
        event.listen(store.engine, "commit", commits.append)
        assert lists.import_subjects(store, saved.encode()).added == 3 * BATCH
        assert len(commits) == 3


def test_an_erasure_takes_the_write_lock_only_between_captures(root):
    with Store(root) as store, ThreadPoolExecutor() as pool:
        subject_id = tiny.person(store, "S009").subject_id
        with store.capturing():
            erasing = pool.submit(erasure.erase, store, subject_id, "me")
            until(store.files.erasure_keys)  # its last step before the write
            assert not wait([erasing], 0.2).done and store.get(Subject, subject_id)
        assert erasing.result().scrubbed
