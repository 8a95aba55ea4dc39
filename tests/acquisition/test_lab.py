"""The store on a real PostgreSQL and a real S3 server."""

import pickle
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from types import SimpleNamespace

import psycopg
import pytest
from sqlalchemy import select, text

from acquisition import dataset
from acquisition.archive import erasure, retention
from acquisition.archive.jobs import Jobs
from acquisition.archive.verify import verify
from acquisition.collection import subjects
from acquisition.storage import postgres
from acquisition.storage.files import capture_name
from acquisition.storage.lab import Servers
from acquisition.storage.outages import Unavailable
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture, Erasure, LooseFile, Replay
from swirbox.errors import Conflict, NotFound, OutOfReach
from tests.acquisition import (
    test_exports,
    test_finding,
    test_lists,
    test_retention,
    test_tables,
    tiny,
)
from tests.acquisition.test_exports import export, lab, south, take  # noqa: F401
from tests.servers import ACCESS_KEY, BUCKET, PASSWORD, SECRET_KEY, Postgres, servers  # noqa: F401
from tests.serving import until

# ruff: noqa: F811
pytestmark = pytest.mark.system


@pytest.fixture
def pair(servers, tmp_path):
    """Two stations' views of one new store, which both migrate at once."""
    name = servers.new_store(tmp_path / "a", tmp_path / "b")
    with ThreadPoolExecutor() as pool:
        a, b = pool.map(Store, [tmp_path / "a", tmp_path / "b"])
    with a, b:
        yield SimpleNamespace(a=a, b=b, name=name, held=servers.storage.captures)


@contextmanager
def after_upload(store, act):
    publish = store.files.publish
    store.files.publish = lambda *args: publish(*args) or (act() and None)
    yield
    del store.files.publish


def names(*captures):
    return sorted(capture_name(capture.id) for capture in captures)


def column(store, what):
    with store.reading() as db:
        return db.scalars(select(what)).all()


@pytest.mark.parametrize(
    "test",
    [
        test_tables.test_the_migrations_make_the_tables,
        test_tables.test_dated_counts_follow_each_change,
        test_tables.test_a_removed_capture_s_number_is_not_given_out_again,
        test_tables.test_format_1_is_migrated_whole_and_its_twin_codes_stay_different_people,
    ],
)
def test_the_tables_are_as_on_sqlite(servers, tmp_path, test):
    servers.new_store(tmp_path)
    test(tmp_path)


@pytest.mark.parametrize(
    "test",
    [
        test_finding.test_pages_and_counts_agree_with_a_plain_query,
        test_lists.test_one_bad_row_stops_all_and_each_is_named,
        test_lists.test_instruments_name_a_known_species_and_a_donor_who_consented,
    ],
)
def test_lists_and_pages_are_as_on_sqlite(pair, test):
    test(pair.a)


@pytest.mark.parametrize(
    "test",
    [
        test_exports.test_importing_twice_or_into_the_source_changes_nothing,
        test_exports.test_a_selection_carries_what_it_refers_to_and_nobody_else,
        test_exports.test_a_clashing_code_is_refused_until_it_is_given_a_prefix,
        test_exports.test_an_old_export_does_not_bring_back_an_erased_subject,
        test_exports.test_an_erased_code_is_known_only_with_a_key_that_a_backup_has_and_no_partner,
        test_exports.test_corrections_travel_unless_both_sites_made_one,
    ],
)
@pytest.mark.parametrize("site", ["north", "south"])
def test_exports_and_imports_are_as_with_a_folder(servers, tmp_path, request, test, site):
    servers.new_store(tmp_path / site)
    north, there = map(request.getfixturevalue, ["lab", "south"])
    test(north, there)
    assert not verify(north.store).problems and not verify(there).problems


def test_a_folder_moves_to_the_servers_and_back_and_a_bad_export_leaves_nothing(lab, pair, south):
    folder = export(lab.store)
    last = folder / capture_name(lab.shots[2].id)
    test_exports.flip(folder, last)
    with pytest.raises(ValueError, match="checksum"):
        take(pair.a, folder)
    assert not pair.held()
    test_exports.flip(folder, last)
    take(pair.a, folder)
    pair.b.files.recover()
    assert pair.held() == names(*lab.shots)
    assert take(south, export(pair.b, "back")).added["captures"] == 3
    assert not verify(south).problems


def test_writers_at_two_stations_take_turns(pair):
    def enrol(store, code):
        together.wait()
        try:
            return subjects.enrol(store, subjects.NewSubject(code=code))
        except Conflict:
            return None

    together = threading.Barrier(2)
    with ThreadPoolExecutor(2) as pool:
        for number in range(20):  # no constraint of the database tells these two apart
            assert (
                sum(map(bool, pool.map(enrol, [pair.a, pair.b], [f"S{number}", f"s{number}"]))) == 1
            )


def test_another_station_s_recovery_spares_a_capture_in_flight(pair):
    def start_and_verify():
        with Store(pair.b.root) as again:
            assert not verify(again).problems

    with after_upload(pair.a, start_and_verify):
        capture = tiny.capture(pair.a)
    assert pair.held() == names(capture) and not column(pair.a, LooseFile)
    assert not [*pair.a.root.rglob("*.h5"), *verify(pair.b).problems]


def test_a_capture_that_was_taken_for_abandoned_cannot_commit(servers, pair):
    def cut_off_and_sweep():
        servers.database.sql(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory'"
        )
        pair.b.files.recover()

    with after_upload(pair.a, cut_off_and_sweep), pytest.raises(Unavailable, match="upload"):
        tiny.capture(pair.a)
    assert not pair.held() and not column(pair.a, Capture)


def test_an_upload_that_lands_after_the_sweep_is_removed_too(servers, pair):
    with after_upload(pair.a, lambda: 1 / 0), pytest.raises(ZeroDivisionError):
        tiny.capture(pair.a)
    (key,) = pair.held()
    pair.b.files.recover()
    servers.storage.put(key, b"late")
    servers.database.sql("UPDATE loose_files SET watch_until = '2020-01-01'", pair.name)
    pair.b.files.recover()
    assert not pair.held() and not column(pair.a, LooseFile)


def test_a_file_that_is_changed_on_its_way_is_not_acknowledged(pair):
    def spoil(request, **_):
        request.body = bytes(int(request.headers["Content-Length"]))

    events = pair.a.files._bucket._client.meta.events
    events.register("before-send.s3.PutObject", spoil)
    with pytest.raises(Unavailable, match="BadDigest"):
        tiny.capture(pair.a)
    assert not pair.held() and not column(pair.a, Capture)


def test_a_commit_whose_answer_is_lost_keeps_its_file(pair, monkeypatch):
    def commit_unheard(connection):
        connection.commit()
        connection.pgconn.finish()
        raise psycopg.OperationalError("the connection broke")

    arm = partial(monkeypatch.setattr, pair.a.engine.dialect, "do_commit", commit_unheard)
    with after_upload(pair.a, arm), pytest.raises(Unavailable, match="broke"):
        tiny.capture(pair.a)
    pair.b.files.recover()
    assert pair.held() == names(*column(pair.b, Capture)) != []


@pytest.mark.parametrize(
    ("work", "moment", "left"),
    [
        ("tiny.capture(store)", "before_commit", 1),
        ("tiny.capture(store)", "after_commit", 2),
        ("erasure.erase(store, sys.argv[2], 'me')", "before_commit", 1),
        ("erasure.erase(store, sys.argv[2], 'me')", "after_commit", 0),
    ],
)
def test_what_a_killed_station_began_is_settled_by_another(servers, pair, work, moment, left):
    session = tiny.person(pair.a, "S001")
    tiny.capture(pair.a, session)
    script = f"""
import os, pathlib, sys
from sqlalchemy import event, orm
from acquisition.archive import erasure
from acquisition.storage import store
from tests.acquisition import tiny
store = store.Store(pathlib.Path(sys.argv[1]))
event.listen(orm.Session, {moment!r}, lambda _: os.kill(os.getpid(), 9))
{work}
"""
    killed = subprocess.run([sys.executable, "-c", script, pair.a.root, session.subject_id])
    assert killed.returncode == -signal.SIGKILL
    assert len(pair.held()) == 1 + ("capture" in work)
    until(lambda: not servers.database.sql("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'"))
    pair.b.finish_erasures()
    assert pair.held() == names(*column(pair.b, Capture)) and len(pair.held()) == left
    assert all(column(pair.b, Erasure.scrubbed))
    pair.a.finish_erasures()
    assert not list(pair.a.files.pending.iterdir())


def test_an_erasure_is_unfinished_while_an_older_reader_keeps_its_rows(pair, monkeypatch):
    monkeypatch.setattr(postgres, "BUSY_S", 0.2)
    session = tiny.person(pair.a, "S001")
    with pair.a.reading() as db:
        db.scalar(select(Capture.id))
        with pytest.raises(Conflict, match="is erased"):
            erasure.erase(pair.b, session.subject_id, "me")
    monkeypatch.undo()
    pair.a.finish_erasures()
    assert column(pair.a, Erasure.scrubbed) == [True]


def test_an_erasure_is_unfinished_while_a_standby_s_reader_keeps_its_rows(
    servers, pair, monkeypatch
):
    session = tiny.person(pair.a, "S001")
    fed_back = "SELECT 1 FROM pg_stat_replication WHERE backend_xmin IS NOT NULL"
    with closing(Postgres(False, servers.database)) as standby:
        standby.launch()
        standby.wait()
        with psycopg.connect(standby.url(pair.name)) as reader, monkeypatch.context() as patch:
            reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            until(lambda: servers.database.sql(fed_back))
            patch.setattr(postgres, "BUSY_S", 0.2)
            with pytest.raises(Conflict, match="is erased"):
                erasure.erase(pair.b, session.subject_id, "me")
            assert column(pair.a, Erasure.scrubbed) == [False]
        pair.a.finish_erasures()
    assert column(pair.a, Erasure.scrubbed) == [True]


@pytest.mark.parametrize("finished", [True, False])
def test_a_growing_file_goes_up_in_parts_and_an_abandoned_one_leaves_none(servers, pair, finished):
    files, key = pair.a.files, capture_name(capture_id := "ab" * 16)
    client, data = servers.storage.client, bytearray(random.Random(0).randbytes(12 << 20))

    def uploads():
        return client.list_multipart_uploads(Bucket=BUCKET).get("Uploads", [])

    def parts():
        return client.list_parts(Bucket=BUCKET, Key=key, UploadId=upload["UploadId"]).get("Parts")

    with files.changing(capture_id):
        files.draft(capture_id).write_bytes(data)
        files.upload_early(capture_id, lambda: 6 << 20)
        (upload,) = until(uploads)
        assert [part["PartNumber"] for part in until(parts)] == [1]
        if finished:
            data[0] ^= 1  # in the part that has gone
            data += b"a frame that outgrew its room"
            files.draft(capture_id).write_bytes(data)
            files.publish(capture_id)
            assert files.path(capture_id).read_bytes() == data
    pair.b.files.recover()
    assert not uploads() and not pair.held()


def test_a_capture_of_someone_erased_meanwhile_is_refused_and_removed(pair):
    session = tiny.person(pair.a, "S001")
    with (
        after_upload(pair.a, lambda: erasure.erase(pair.b, session.subject_id, "me")),
        pytest.raises(NotFound),
    ):
        tiny.capture(pair.a, session)
    assert not pair.held()


def test_kiosk_frames_stay_as_long_as_the_station_that_took_them_said(pair):
    now = datetime.now(UTC)
    kept, _ = (test_retention.kiosk_capture(pair.a, now, hours) for hours in (1, 0))
    with retention.enforced(pair.b, 0):
        until(lambda: pair.held() == [capture_name(kept)])
    assert sum(map(bool, column(pair.a, Capture.sha256))) == 1


def test_a_start_fails_only_the_station_s_own_jobs(pair):
    with pair.a.writing() as db:
        db.add(row := Replay(station=pair.a.station))
    Jobs(pair.b).close()
    assert pair.a.get(Replay, row.id).state == "running"
    with Store(pair.a.root) as again:
        Jobs(again).close()
    assert pair.a.get(Replay, row.id).state == "failed"


def test_a_job_that_an_outage_ended_does_not_stay_running(pair, caplog):
    def work(_):
        raise Unavailable("database", "refused")

    jobs = Jobs(pair.a)
    row = jobs.start(Replay(), work)
    until(lambda: pair.b.get(Replay, row.id).state == "failed")
    jobs.close()
    assert f"the replay job {row.id} failed: the database server" in caplog.text


def test_verify_names_what_is_damaged_missing_or_stray(servers, pair):
    _, damaged, missing = (capture_name(tiny.capture(pair.a).id) for _ in range(3))
    backup = export(pair.a)
    for key in damaged, "captures/stray":
        servers.storage.put(key, b"rot")
    servers.storage.client.delete_object(Bucket=BUCKET, Key=missing)
    assert verify(pair.b).problems == {
        damaged: "does not match its checksum",
        missing: "cannot be read: it is not in the bucket",
        "captures/stray": "belongs to no capture",
    }
    assert take(pair.b, backup).repaired == 2
    assert list(verify(pair.a).problems) == ["captures/stray"]


def test_an_example_travels_without_credentials_and_an_outage_is_no_damage(servers, pair):
    tiny.capture(pair.a, tiny.person(pair.a, "S001"))
    (example,) = dataset.examples(pair.b.root)
    pickled = pickle.dumps(example)
    assert not any(secret.encode() in pickled for secret in (PASSWORD, ACCESS_KEY, SECRET_KEY))
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).load().read('visible').shape)"
    shape = subprocess.check_output([sys.executable, "-c", script], input=pickled)
    assert shape.strip() == b"(1, 20, 60)"
    servers.join(pair.b.root, pair.name, secret_key="wrong")
    with pytest.raises(OutOfReach, match="SignatureDoesNotMatch") as refused:
        example.load()
    assert str(pickle.loads(pickle.dumps(refused.value))) == str(refused.value)


def test_a_slow_query_is_not_taken_for_an_outage(pair, monkeypatch):
    monkeypatch.setattr(postgres, "SILENT_S", 0.1)
    with pair.a.reading() as db:
        assert db.scalar(text("SELECT 1 FROM pg_sleep(0.5)")) == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"buket": "x"}, "Did you mean bucket"),
        ({"database": "mysql://lab:hunter2@127.0.0.1:PORT/x"}, "must read postgresql://"),
        ({"database": "postgresql://lab:x@hunter2@127.0.0.1:PORT/x"}, "percent-encoded"),
        ({"database": "postgresql://lab:hunter2/x@127.0.0.1:PORT/x"}, "percent-encoded"),
        ({"database": "postgresql://lab:hunter2@127.0.0.1:PORT/x"}, "authentication failed"),
        ({"endpoint": "http://lab:hunter2@127.0.0.1:PORT"}, "endpoint"),
    ],
)
def test_a_bad_configuration_names_its_cause_and_no_password(servers, tmp_path, settings, cause):
    port = str(servers.database.port)
    servers.join(tmp_path, "none", **{k: v.replace("PORT", port) for k, v in settings.items()})
    with pytest.raises((ValueError, Unavailable), match=cause) as refused:
        Store(tmp_path)
    assert "hunter2" not in str(refused.value) and PASSWORD not in str(refused.value)


def test_a_bucket_off_this_computer_needs_tls():
    settings = {"database": "x", "bucket": "lab", "access_key": "x", "secret_key": "x"}
    for endpoint in "https://s3.example.org", "http://[::1]:9000", "http://localhost":
        Servers.checked(settings | {"endpoint": endpoint}, "store.toml")
    for endpoint in (
        "http://s3.example.org",
        "http://192.0.2.1:9000",
        "http://127.0.0.1.example.org",
    ):
        with pytest.raises(ValueError, match="in the clear"):
            Servers.checked(settings | {"endpoint": endpoint}, "store.toml")


def test_an_empty_database_beside_a_bucket_of_captures_is_refused(servers, pair, tmp_path):
    tiny.capture(pair.a)
    servers.database.sql("CREATE SCHEMA fresh")
    servers.join(tmp_path / "c", "fresh")
    with pytest.raises(ValueError, match="beside 1 capture file"):
        Store(tmp_path / "c")


def test_a_configuration_that_others_can_read_or_that_hides_a_store_is_refused(servers, tmp_path):
    with Store(tmp_path, create=True):
        servers.join(tmp_path, "none")
    with pytest.raises(ValueError, match="store of its own"):
        Store(tmp_path)
    (tmp_path / "swirbox.db").unlink()
    (tmp_path / "store.toml").chmod(0o644)
    with pytest.raises(ValueError, match="chmod 600"):
        Store(tmp_path)


def test_erasure_reaches_every_version_and_the_tables_files(servers, pair):
    def in_tables():
        servers.database.sql("CHECKPOINT")
        query = "SELECT pg_relation_filepath(oid) FROM pg_class WHERE relname LIKE '%subjects%'"
        paths = servers.database.sql(query, pair.name)
        return any(
            b"Zebedee" in (servers.database.folder / "data" / p).read_bytes() for (p,) in paths
        )

    client = servers.storage.client
    client.put_bucket_versioning(Bucket=BUCKET, VersioningConfiguration={"Status": "Enabled"})
    ann, bob = tiny.person(pair.a, "Zebedee"), tiny.person(pair.a, "S002")
    gone, kept = tiny.capture(pair.a, ann), tiny.capture(pair.a, bob)
    client.delete_object(Bucket=BUCKET, Key=capture_name(gone.id))
    servers.storage.put(capture_name(gone.id), b"restored")
    assert len(pair.held()) == 4 and in_tables()
    erasure.erase(pair.b, ann.subject_id, "me")
    assert pair.held() == names(kept) and not in_tables()
