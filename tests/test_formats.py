"""What release e501699 stored opens whole, scores the same and replays."""

import hashlib
import json
import math
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import h5py
import pytest

from acquisition.archive import erasure
from acquisition.archive.verify import verify
from acquisition.capturefile import CaptureFile
from acquisition.dataset import examples
from acquisition.storage import calibrations
from acquisition.storage.store import Store
from devices.profile import Region, load_profile
from pad.detector import Detector
from tests.acquisition.test_exports import take
from tests.serving import Served, swirbox

FROZEN = Path(__file__).with_name("format1")
EXPECTED = json.loads((FROZEN / "expected.json").read_text())
FILES = {path.stem: path for path in FROZEN.glob("store/captures/*/*.h5")}
BACKED_UP = "subjects", "species", "pais", "sessions", "steps", "captures", "scores", "changes"


def copy_of(name, tmp_path):
    return shutil.copytree(FROZEN / name, tmp_path / name)


def rows(store, table, columns):
    with closing(sqlite3.connect(store / "swirbox.db")) as db:
        query = f"SELECT {', '.join(f'[{name}]' for name in columns)} FROM {table}"
        return sorted(db.execute(query), key=repr)


@pytest.fixture
def released(tmp_path):
    """The store as it was frozen, and each of its tables' columns."""
    store = copy_of("store", tmp_path / "released")
    with closing(sqlite3.connect(store / "swirbox.db")) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        names = [name for (name,) in tables if name not in ("alembic_version", "sqlite_sequence")]
        return store, {n: [c[1] for c in db.execute(f"PRAGMA table_info({n})")] for n in names}


def tiny_profile():
    paper = load_profile()
    sizes = {"visible": (196, 64), "swir": (72, 24)}
    cameras = {
        name: paper.cameras[name].model_copy(update={"roi": Region(x=4, y=4, width=w, height=h)})
        for name, (w, h) in sizes.items()
    }
    return paper.model_copy(update={"cameras": cameras})


@pytest.mark.parametrize("capture_id", EXPECTED["captures"])
def test_a_capture_file_has_the_same_frames_and_correction(capture_id):
    file, channels = CaptureFile(FILES[capture_id]), EXPECTED["captures"][capture_id]
    assert file.header.channels.keys() == channels.keys()
    for name, expected in channels.items():
        assert hashlib.sha256(file.raw(name).tobytes()).hexdigest() == expected["raw_sha256"]
        assert file.corrected(name).mean(dtype="f8") == pytest.approx(expected["corrected_mean"])


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_a_model_has_the_same_version_and_scores(name):
    detector, expected = Detector.load(FROZEN / f"models/{name}.model"), EXPECTED["models"][name]
    assert (detector.version, detector.card.threshold) == (
        expected["version"],
        expected["threshold"],
    )
    assert Detector.from_bytes(detector.to_bytes()).version == expected["version"]
    scores = [detector.assess(CaptureFile(FILES[key]).sample()).score for key in expected["scores"]]
    then = [math.nan if score is None else score for score in expected["scores"].values()]
    assert scores == pytest.approx(then, rel=1e-3, abs=1e-4, nan_ok=True)


def test_the_calibration_is_still_in_force():
    found, passed_over = calibrations.newest(FROZEN / "store", tiny_profile(), "simulated")
    assert not passed_over
    carried = [CaptureFile(path).header.calibration for path in FILES.values()]
    assert {calibration and calibration.id for calibration in carried} == {None, found.id}


def test_the_store_keeps_every_value_and_verifies(released, tmp_path):
    store = copy_of("store", tmp_path)
    assert "4 captures, 0 problems" in swirbox("verify", "--data-dir", store).stdout
    before, tables = released
    del tables["exported_captures"]
    for table, columns in tables.items():
        now = f"{table} JOIN jobs USING (id)" if table in ("exports", "replays") else table
        assert rows(store, now, columns) == rows(before, table, columns), table
    with Store(store) as opened:
        exported = {
            capture_id for (capture_id,) in rows(before, "exported_captures", ["capture_id"])
        }
        for (capture_id,) in rows(before, "captures", ["id"]):
            named = erasure.preview_capture(opened, capture_id).exports
            assert len(named) == (capture_id in exported)


def test_the_export_restores_every_value(released, tmp_path):
    restored = tmp_path / "restored"
    with Store(restored, create=True) as store:
        take(store, FROZEN / "export")
    before, tables = released
    for table in *BACKED_UP, "erasures":
        first = json.loads((FROZEN / f"export/tables/{table}.jsonl").read_text().splitlines()[0])
        columns = [name for name in tables[table] if name in first and name != "origin"]
        ours = set(rows(before, table, columns))
        if table in ("captures", "scores"):  # a backup leaves a kiosk's capture out
            ours = {row for row in ours if FILES.keys() & set(row)}
        assert set(rows(restored, table, columns)) == ours, table
    assert rows(restored, "models", ["version"]) == rows(before, "models", ["version"])
    with Store(restored) as store:
        assert vars(verify(store)) == {"captures": 4, "problems": {}}


@pytest.mark.parametrize("name", ["store", "export"])
def test_both_are_the_same_data_set(name, tmp_path):
    found = examples(copy_of(name, tmp_path))
    assert sorted(str(example.species) for example in found) == ["None", "None", "fakefinger/wax"]
    assert all(example.load().read("laser_1310", 10).shape == (10, 24, 72) for example in found)


@pytest.mark.parametrize("source", [EXPECTED["planned_session"], FROZEN / "export"])
def test_both_replay_to_the_same_frames_and_scores(source, tmp_path):
    done = swirbox("replay", source, "--data-dir", copy_of("store", tmp_path), "--json")
    captures = json.loads(done.stdout)["captures"]
    assert len(captures) == (4 if isinstance(source, Path) else 3)
    for capture in captures:
        assert capture["frames_equal"]
        assert capture["decision_after"] == capture["decision_before"]
        before, after = (
            {score["version"]: score["score"] for score in capture[f"scores_{when}"]}
            for when in ("before", "after")
        )
        assert after == pytest.approx(before, rel=1e-3)


def test_the_service_goes_on_with_the_store(tmp_path):
    with Served(copy_of("store", tmp_path)) as served:
        operator = served.client(EXPECTED["operator_token"])
        steps = operator.get(f"/sessions/{EXPECTED['planned_session']}").json()["steps"]
        assert [step["state"] for step in steps] == ["done", "skipped", "to_do", "done"]
        roles = {model["id"]: model["role"] for model in operator.get("/models").json()["items"]}
        assert roles[EXPECTED["models"]["skin"]["version"]] == "deciding"
        assert len(operator.get("/captures").json()["items"]) == 5
        for listing in "/exports", "/replays", "/erasures":
            assert len(served.admin.get(listing).json()["items"]) == 1


def test_a_newer_capture_file_or_calibration_is_refused_by_name(tmp_path):
    store = copy_of("store", tmp_path)
    for path in store.rglob("*.h5"):
        with h5py.File(path, "r+") as file:
            file.attrs["format_version"] = 99
    with pytest.raises(ValueError, match="format 99"):
        CaptureFile(next(store.glob("captures/*/*")))
    with pytest.raises(ValueError, match="format 99"):
        calibrations.newest(store, tiny_profile(), "simulated")


def test_a_newer_database_is_refused_by_name(tmp_path):
    store = copy_of("store", tmp_path)
    with closing(sqlite3.connect(store / "swirbox.db")) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '99'")
    for read_only in False, True:
        with pytest.raises(ValueError, match="format 99, from a newer swirbox"):
            Store(store, read_only=read_only)


def test_a_newer_export_is_refused_by_name(tmp_path):
    export = copy_of("export", tmp_path)
    (export / "manifest.json").write_text('{"format_version": 99}')
    with pytest.raises(ValueError, match="format 99, from a newer swirbox"):
        examples(export)


def test_a_reader_leaves_the_store_as_it_is_and_waits_for_no_writer(tmp_path):
    store = copy_of("store", tmp_path)
    with closing(sqlite3.connect(store / "swirbox.db")) as writer:
        writer.execute("BEGIN IMMEDIATE")
        with Store(store, read_only=True) as reader:
            assert reader.format == 1 and all(map(reader.has_file, FILES))
    assert (store / "swirbox.db").read_bytes() == (FROZEN / "store/swirbox.db").read_bytes()
    assert {p.name for p in store.iterdir()} == {p.name for p in (FROZEN / "store").iterdir()}
