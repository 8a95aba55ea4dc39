"""Nothing of an erased subject stays in the data directory, and all of the others does."""

import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from acquisition import dataset
from acquisition.archive import erasure
from acquisition.collection import corrections, subjects
from acquisition.storage.store import DATABASE, Store
from pad.data.audit import audit
from pad.detector import Detector
from pad.modelfile import marks
from tests.acquisition import tiny
from tests.serving import until

CODE, TRAIT, FORMER_TRAIT = "ZQ-4711", "freckled-knuckle", "scarred-thumb"


def collect(store):
    """The one to go wears an instrument and has donated one, which the other wears."""
    theirs, other = tiny.person(store, CODE), tiny.person(store, "KEPT")
    for trait in FORMER_TRAIT, TRAIT:
        changes = subjects.SubjectChanges(attributes={"mark": trait})
        subjects.change(store, theirs.subject_id, changes, "test")
    donated = tiny.instrument(store, "CAST-0815", donor_id=theirs.subject_id)
    plain = tiny.instrument(store, "PLAIN")
    going = [(theirs, None, "imported"), (theirs, plain), (other, donated)]
    going = [tiny.capture(store, *labels).id for labels in going]
    kept = [tiny.capture(store, other).id, tiny.capture(store, theirs).id]
    moved = corrections.Correction(session_id=other.id, finger=3, reason=f"was not {CODE}")
    corrections.correct(store, kept[1], moved, "test")
    traces = [CODE, TRAIT, FORMER_TRAIT, donated.code, donated.id, theirs.id, theirs.subject_id]
    return SimpleNamespace(theirs=theirs, other=other, kept=kept, traces=traces + going)


def found(folder, traces):
    """In any byte of any file, or in a name."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    stored = b"".join(bytes(path) + path.read_bytes() for path in files)
    return [trace for trace in traces if trace.encode() in stored]


def files(folder):
    return sorted(path.stem for path in folder.rglob("*.h5"))


def finished(served, path, **body):
    url = served.operator.post(path, json=body).raise_for_status().headers["Location"]
    until(lambda: served.operator.get(url).json()["state"] != "running")
    job = served.operator.get(url).json()
    assert job["state"] == "done", job
    return job


def test_a_running_service_keeps_no_byte_of_an_erased_subject(served):
    root = served.data_dir
    with Store(root) as store:
        made = collect(store)
    url = f"/subjects/{made.theirs.subject_id}"
    replays = [finished(served, "/replays", session_id=s.id) for s in (made.theirs, made.other)]
    holding = finished(served, "/exports", session_id=made.other.id)
    finished(served, "/exports", finger=3)
    shipped = Detector.load(next(root.glob("models/*.model")))
    card = shipped.card.model_copy(update={"threshold": 0})
    fitted = Detector(card, shipped.model.weights, marks(audit(dataset.examples(root)).examples))
    for name in "fitted", "scored", "other":
        (root / "reports" / name).mkdir(parents=True)
    fitted.save(model := root / "reports/fitted/skin.model")
    (root / "reports/scored/scores.csv").write_text(f"x,{made.traces[-1]},False")
    (root / "reports/other/scores.csv").write_text(f"x,{made.kept[0]},True")
    version = served.admin.post("/models", content=model.read_bytes()).json()["id"]

    shown = served.admin.get(f"{url}/erasure").json()
    assert {name: number for name, number in shown.items() if isinstance(number, int)} == {
        "sessions": 1,
        "captures": 3,
        "donated_captures": 1,
        "pais": 1,
        "scores": 3,
        "replays": 1,
        "replay_results": 3,
    }
    assert [(held["id"], held["captures"]) for held in shown["exports"]] == [(holding["id"], 1)]
    assert shown["models"] == [{"id": version, "kind": card.kind, "captures": 3}]
    assert shown["reports"] == ["fitted", "scored"]
    assert found(root, made.traces) == made.traces

    receipt = served.admin.delete(url).json()
    assert (receipt["report"], receipt["scrubbed"]) == (shown, True)
    assert found(root, made.traces) == []
    assert not any(trace in line for line in served.log for trace in made.traces)
    assert served.admin.get("/erasures").json()["items"] == [receipt]
    assert served.admin.delete(url).status_code == 404
    assert served.admin.get(f"/replays/{replays[0]['id']}").status_code == 404
    left = served.admin.get(f"/replays/{replays[1]['id']}").json()["captures"]
    assert [result["source_id"] for result in left] == made.kept
    assert served.admin.get(f"/exports/{holding['id']}/archive").json()["code"] == "holds_erased"
    assert files(root) == sorted(made.kept)
    assert [path.name for path in (root / "reports").iterdir()] == ["other"]


def test_it_outwaits_another_connection_s_checkpoint(tmp_path):
    stopped = threading.Event()

    def checkpoint():
        with closing(sqlite3.connect(tmp_path / DATABASE)) as other:
            while not stopped.wait(0.001):
                other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    with Store(tmp_path, create=True) as store:
        going = [tiny.person(store, f"S{number}").subject_id for number in range(8)]
        (thread := threading.Thread(target=checkpoint)).start()
        try:
            for subject_id in going:
                erasure.erase(store, subject_id, "test")
        finally:
            stopped.set()
            thread.join()
        assert [receipt.scrubbed for receipt in erasure.receipts(store)] == [True] * len(going)


@pytest.mark.parametrize(
    ("moment", "erased"), [("before the commit", False), ("among the files", True)]
)
def test_a_kill_half_way_erases_all_or_nothing(tmp_path, moment, erased):
    with Store(tmp_path, create=True) as store:
        made = collect(store)
    before = files(tmp_path)
    script = f"""
import os, pathlib, sys
from sqlalchemy import event, orm
from acquisition.archive import erasure
from acquisition.storage import store
opened, removals = store.Store(pathlib.Path({str(tmp_path)!r})), []
def die_at_the_second_removal(name, args):
    if name == "os.remove" and pathlib.Path(args[0]).is_relative_to(opened.root / "captures"):
        removals.append(args)
        if len(removals) == 2:
            os.kill(os.getpid(), 9)
sys.addaudithook(die_at_the_second_removal)
if {not erased}:
    event.listen(orm.Session, "before_commit", lambda _: os.kill(os.getpid(), 9))
erasure.erase(opened, {made.theirs.subject_id!r}, "test")
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL, moment
    assert CODE in found(tmp_path, made.traces)
    with Store(tmp_path) as store:
        assert found(tmp_path, made.traces) == ([] if erased else made.traces)
        assert files(tmp_path) == (sorted(made.kept) if erased else before)
        assert [receipt.scrubbed for receipt in erasure.receipts(store)] == [True] * erased
