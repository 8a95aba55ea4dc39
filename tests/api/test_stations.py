"""Two stations with one store, and what they do when a server goes away."""

import hashlib
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from types import SimpleNamespace

import pytest

from acquisition.archive.verify import verify
from acquisition.storage.store import Store
from pad.detector import Detector
from simulators import DEFAULT_MODEL
from tests.acquisition.tiny import CONSENT
from tests.servers import ACCESS_KEY, PASSWORD, SECRET_KEY, servers  # noqa: F401
from tests.serving import SWIRBOX, Served, until

# ruff: noqa: F811
pytestmark = pytest.mark.system

QUICK = {"sequence": "no_laser"}


@pytest.fixture(scope="module")
def lab(servers, tmp_path_factory):
    """Both start at once, on an empty database."""
    folders = [tmp_path_factory.mktemp(name) for name in "ab"]
    name = servers.new_store(*folders)
    servers.join(folders[0], name, timeout_s=3)  # the one that waits for frozen servers
    (config := tmp_path_factory.mktemp("config") / "swirbox.toml").write_text(
        "kiosk_retention_hours = 24"
    )
    with ThreadPoolExecutor() as pool:
        starts = [pool.submit(Served, f, "--simulate", "--config", config) for f in folders]
    started = [start.result() for start in starts if not start.exception()]
    try:
        a, b = (start.result().ready() for start in starts)
        yield SimpleNamespace(a=a, b=b, name=name)
    finally:
        for station in started:
            station.stop()
    log = "".join(a.log + b.log)
    assert not any(word in log for word in (PASSWORD, ACCESS_KEY, SECRET_KEY, "Traceback")), log


def problem(answer):
    return answer.status_code, answer.json().get("code")


def ids(station):
    return {item["id"] for item in station.admin.get("/captures").json()["items"]}


def test_two_stations_collect_into_one_store_at_once(servers, lab):
    subject = lab.a.operator.post("/subjects", json={"code": "S1", "consent": CONSENT}).json()["id"]
    session = lab.b.operator.post("/sessions", json={"subject_id": subject}).json()["id"]

    def collect(station):
        labels = {"session_id": session, "label": "bona_fide"}
        return {station.capture(**labels, finger=finger, **QUICK)["id"] for finger in (2, 3)}

    with ThreadPoolExecutor() as pool:
        by_a, by_b = pool.map(collect, [lab.a, lab.b])
    assert ids(lab.a) == ids(lab.b) == by_a | by_b
    counts = lab.a.admin.get("/captures/counts?contradicts=false&since=2020-01-01").json()
    assert counts["by_finger"] == {"2": 2, "3": 2}
    url = f"/captures/{by_a.pop()}"
    file = lab.b.operator.get(f"{url}/file").content
    assert hashlib.sha256(file).hexdigest() == lab.b.operator.get(url).json()["sha256"]
    assert lab.b.operator.get(f"{url}/channels/visible.png").is_success
    url = lab.b.operator.post("/replays", json={"session_id": session}).headers["Location"]
    until(lambda: lab.a.operator.get(url).json()["state"] != "running", 60)
    replayed = lab.a.operator.get(url).json()
    assert [capture["frames_equal"] for capture in replayed["captures"]] == [True] * 4
    assert lab.b.admin.delete(f"/subjects/{subject}").is_success
    assert not ids(lab.a)
    assert not servers.storage.captures()


def test_a_model_chosen_at_one_station_decides_at_the_other(lab):
    skin = Detector.from_bytes(DEFAULT_MODEL.read_bytes())
    strict = Detector(skin.card.model_copy(update={"threshold": 1e9}), skin.model.weights)
    assert lab.a.admin.post("/models", content=strict.to_bytes()).is_success
    assert lab.a.admin.put(f"/models/{strict.version}", json={"role": "deciding"}).is_success
    assert [score["version"] for score in lab.b.capture(**QUICK)["scores"]] == [strict.version]


def test_a_kiosk_s_token_works_anywhere_and_its_frames_have_an_end(servers, lab):
    kiosk = lab.b.client(lab.a.admin.post("/tokens", json={"role": "kiosk"}).json()["token"])
    assert kiosk.post("/capture").status_code == 201
    query = "SELECT kiosk_frames_until - created_at FROM captures WHERE kiosk"
    assert servers.database.sql(query, lab.name) == [(timedelta(hours=24),)]


def test_what_postgresql_cannot_hold_is_the_caller_s_mistake(lab):
    for url in "/captures/%00", "/subjects/%00", "/subjects?search=%00", "/pais?after=%00":
        assert lab.a.admin.get(url).is_client_error
    assert lab.a.admin.put("/models/%00", json={"role": "idle"}).is_client_error
    assert not lab.a.admin.get(f"/captures?after={2**62}").is_server_error


@pytest.mark.parametrize("away", ["frozen", "killed"])
@pytest.mark.parametrize("server", ["database", "storage"])
def test_an_outage_is_a_503_that_loses_nothing_and_ends_by_itself(servers, lab, server, away):
    station, refusal = lab.a.ready(), (503, f"{server}_unavailable")
    before = ids(station) | {station.capture(**QUICK)["id"]}
    with ThreadPoolExecutor() as pool:
        call = pool.submit(station.operator.post, "/capture")
        until(lambda: any((station.data_dir / "pending").iterdir()))
        with getattr(getattr(servers, server), away)():
            assert problem(call.result()) == refusal
            until(lambda: problem(station.anyone.get("/health")) == refusal)
            assert problem(station.operator.post("/capture")) == refusal
            if server == "storage":  # the rest of the API goes on
                assert station.admin.get("/simulator/state").json()["lights_on"] == []
    taken = station.ready().capture(**QUICK)["id"]
    assert ids(lab.b.ready()) == before | {taken}
    with Store(lab.b.data_dir) as store:
        assert vars(verify(store)) == {"captures": len(before) + 1, "problems": {}}
    assert len(servers.storage.captures()) == len(before) + 1


def test_a_station_that_starts_first_waits_and_says_why(servers, lab, tmp_path):
    servers.join(tmp_path, lab.name)
    command = [SWIRBOX, "serve", "--simulate", "--port", "0", "--data-dir", tmp_path]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        with servers.database.killed():
            third = stack.enter_context(subprocess.Popen(command, **pipes))
            stack.callback(third.terminate)
            assert "waiting for the database server" in third.stderr.readline()
        assert "is serving" in third.stdout.readline()
    assert lab.a.ready().admin.get("/tokens").is_success  # its own start-up token still holds
