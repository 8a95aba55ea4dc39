"""Real local processes and a real Dask cluster, on loopback, are held to the same behaviour."""

import filecmp
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
from sqlalchemy import select
from threadpoolctl import threadpool_info

from acquisition.archive.rescoring import rescore_all
from acquisition.capturefile import CaptureFile
from acquisition.collection.captures import Filter
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture, Score
from benchmarks.cluster import Dask
from pad.data.images import image_examples
from pad.detector import Detector
from pad.evaluation.grid import run_grid
from pad.evaluation.plan import Row
from pad.evaluation.protocols import as_given
from pad.modelfile import Card
from pad.scoring import score_examples
from pad.training import Recipe, train
from swirbox import workers as sharing
from swirbox.errors import OutOfReach
from swirbox.workers import Workers, cluster, payload
from swirbox.workers.processes import Processes
from tests.acquisition import tiny
from tests.pad import toys

pytestmark = pytest.mark.usefixtures("toy_kinds")

OURS_ALONE = Path("/proc/self/cwd")  # a different folder in a process that works elsewhere


@pytest.fixture(scope="module")
def dask(tmp_path_factory, toy_site):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(toy_site)
        with closing(Dask(tmp_path_factory.mktemp("dask"))) as dask:
            dask.add_worker()
            dask.add_worker()
            yield dask


@pytest.fixture(scope="module", params=["processes", "dask"])
def workers(request, dask):
    pool = Processes(2) if request.param == "processes" else cluster.Cluster(dask.address)
    with Workers(pool=pool) as workers:
        until(lambda: pool.count() >= 2)
        yield workers


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_results_come_in_order_from_workers_of_one_thread(workers):
    model = bytes(cluster.SMALL_BYTES)

    def work(number):
        time.sleep(0.2 * (number == 0))
        return (
            number + model[0],
            os.getpid(),
            {pool["num_threads"] for pool in threadpool_info()} - {1},
        )

    numbers, pids, threads = zip(*workers.map(work, range(40)), strict=True)
    assert numbers == tuple(range(40))
    assert os.getpid() not in pids
    assert not any(threads)


def test_long_items_run_side_by_side(workers, tmp_path):
    def meet(name):
        (tmp_path / name).touch()
        deadline = time.monotonic() + 30
        while len(list(tmp_path.iterdir())) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        return os.getpid()

    assert len(set(workers.map(meet, "ab", long=True))) == 2


def test_an_error_in_the_work_is_the_callers(workers):
    with pytest.raises(ValueError, match="invalid literal"):
        list(workers.map(int, ["1", "one"]))


def test_code_that_a_worker_lacks_is_named(workers, tmp_path, monkeypatch):
    list(workers.map(time.sleep, [0.1] * 4))  # local ones start here, without it
    (tmp_path / "only_here.py").write_text("def work(item): pass")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(OutOfReach, match="No module named 'only_here'"):
        list(workers.map(__import__("only_here").work, [1]))


def test_a_worker_with_other_code_ends_a_study_and_is_named(workers, tmp_path, monkeypatch):
    monkeypatch.setattr(payload, "source_digest", lambda module: "newer")
    rows = [Row(kind, Recipe(kind)) for kind in ("left", "right")]
    partition = as_given("all", "", toys.examples(10), toys.examples(5, seed=1), 0)
    with pytest.raises(OutOfReach, match=r"a worker on \S+ has another version of swirbox"):
        run_grid(rows, [partition], tmp_path, workers=workers)


def test_little_is_done_ahead_of_a_caller_that_pauses(workers, tmp_path):
    results = workers.map(lambda number: (tmp_path / str(number)).touch(), range(5000))
    next(results)
    time.sleep(0.2)
    assert len(list(tmp_path.iterdir())) <= 2 * sharing.MAX_AHEAD


@pytest.mark.parametrize("workers", ["processes"], indirect=True)  # the commands' test has Dask
def test_training_and_scoring_give_the_same_bits(workers, tmp_path):
    data = toys.image_folder(tmp_path, 5, ["Latex"])
    (data / "Live/009_0.png").write_text("no image")
    examples = image_examples(data)[0]
    here, there = (
        train("sift-vlad", examples, {"k": 2}, workers=w, keep_useless=True)
        for w in (Workers(), workers)
    )
    assert here.to_bytes() == there.to_bytes()
    (data / "Live/000_0.png").unlink()
    one, other = (score_examples(here, examples, workers=w) for w in (Workers(), workers))
    assert [(repr(o.score), o.reason) for o in one] == [(repr(o.score), o.reason) for o in other]
    assert sum(bool(outcome.reason) for outcome in other) == 2


def test_a_study_outlives_a_worker_killed_half_way(workers, dask, tmp_path, request):
    rows = [Row(kind, Recipe(kind)) for kind in ("left", "right", "usual", "broken")]
    training, test = toys.examples(10), toys.examples(5, seed=1)
    here = run_grid(rows, [as_given("all", "", training, test, 0)], tmp_path / "here")
    flag, doomed = tmp_path / "killed", test[len(test) // 2]
    test[len(test) // 2] = replace(doomed, load=partial(toys.die_once, flag, doomed.load))
    if request.node.callspec.id == "dask":
        dask.add_worker()  # both may come to that example at one time
    toys.FITS.clear()
    partition = as_given("all", "", training, test, 0)
    there = run_grid(rows, [partition], tmp_path / "there", workers=workers)
    assert flag.exists() and not toys.FITS
    assert there.pop(("all", "broken")).reason == "its weights are missing"
    for place, cell in there.items():
        assert cell.file.read_bytes() == here[place].file.read_bytes()
        assert cell.scores(test).to_csv() == here[place].scores(test).to_csv()


def test_a_worker_that_cannot_see_a_file_is_an_error(workers, tmp_path, monkeypatch):
    list(workers.map(time.sleep, [0.1] * 4))  # local ones start here, and not in tmp_path
    monkeypatch.chdir(tmp_path)
    shared = image_examples(toys.image_folder(tmp_path / "prints", 6))[0]
    private = image_examples(OURS_ALONE / "prints")[0]
    with pytest.raises(OutOfReach, match=r"a worker on \S+ cannot read /proc/self/cwd/prints/"):
        score_examples(train("bright", shared, keep_useless=True), private, workers=workers)

    rows = [Row(f"{seed}", Recipe("bright", seed=seed)) for seed in (0, 1)]
    for test, out, name in (private, tmp_path / "a", "prints"), (shared, OURS_ALONE / "b", "b"):
        with pytest.raises(OutOfReach, match=f"cannot read /proc/self/cwd/{name}"):
            run_grid(rows, [as_given("all", "", shared, test, 0)], out, workers=workers)


def test_a_file_erased_while_a_worker_has_it_is_only_a_missing_file(workers, tmp_path):
    (file := tmp_path / "capture").touch()
    assert list(workers.map(lambda path: path.unlink(missing_ok=True), [file])) == [None]


def test_the_commands_give_the_same_files_on_a_cluster(dask, tmp_path, pad_command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toys.image_folder(tmp_path / "data", 6, fake_platen=0.5)
    for out, where in ("here", ["--workers", 1]), ("there", ["--scheduler", dask.address]):
        toys.SCORED.clear()
        data = ["--data", "data", *where]
        pad_command("train", "bright", *data, "--out", f"{out}/model")
        pad_command("score", f"{out}/model", *data, "--out", f"{out}/scores.csv")
        sweep = ["--models", "bright", "--sweep", "gain=1,2", "--no-controls"]
        pad_command("evaluate", *data, "--out", out, *sweep)
        assert bool(toys.SCORED) == (out == "here")
    files = ["model", "scores.csv", "scores/all-materials/bright_gain=2.csv"]
    assert filecmp.cmpfiles("here", "there", files, shallow=False)[0] == files
    here, there = (Path(out, "report.json").read_text() for out in ("here", "there"))
    timing = re.compile('"seconds_per_sample".*')
    assert timing.sub("", here) == timing.sub("", there)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_rescoring_keeps_what_the_service_itself_would_answer(dask, tmp_path, on_cluster):
    def erasing(rows, label):
        with store.writing() as db:
            db.delete(db.get(Capture, erased.number))
        return rows

    card = Card(kind="bright", settings={}, origins=[], threshold=101)
    detector = Detector(card, {"offset": np.array(100.0)})
    with Store(tmp_path / "store", create=True) as store:
        good, bad, damaged, erased = (
            tiny.capture(store, quality=q) for q in ([], ["moved"], [], [])
        )
        store.files.path(damaged.id).write_text("no capture")
        toys.SCORED.clear()
        scheduler = dask.address if on_cluster else None
        outcome = rescore_all(store, Filter(), detector, False, scheduler, erasing)
        with store.reading() as db:
            scores = db.scalars(select(Score).filter_by(version=detector.version)).all()
        assert not toys.SCORED
        own = detector.assess(CaptureFile(store.files.path(good.id)).sample()).score
    assert {score.capture_id: score.score for score in scores} == {good.id: own, bad.id: own}
    assert outcome.decisions == {detector.version: {"attack": 1, "undecided": 1}}
    assert outcome.unreadable == [damaged.id]


def test_only_a_job_that_repays_it_starts_processes(monkeypatch):
    def work(_):
        time.sleep(0.01)
        return os.getpid()

    monkeypatch.setattr(sharing, "TRIAL_S", 0.02)
    with Workers.open(count=2) as workers:
        assert set(workers.map(lambda _: os.getpid(), range(50))) == {os.getpid()}
        monkeypatch.setattr(sharing, "START_S", 0.1)
        pids = list(workers.map(work, range(50)))
    assert pids[0] == os.getpid() != pids[-1]
    assert not psutil.pid_exists(pids[-1])


def test_background_work_gives_way_to_everything():
    with Workers.open(background=True) as workers:
        assert list(workers.map(os.nice, [0])) == [10]


def test_work_that_kills_every_worker_is_given_up():
    with Workers(pool=Processes(1)) as workers, pytest.raises(OutOfReach, match="3 worker proc"):
        list(workers.map(os._exit, [1]))


LONG_JOB = """
import os, sys, time
from swirbox.workers import Workers
try:
    with Workers.open(count=2) as workers:
        work = lambda _: (os.write(1, b"%d\\n" % os.getpid()), time.sleep(100))
        list(workers.map(work, range(9), long=True))
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_their_caller(how):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    heed = "import signal; signal.signal(2, signal.default_int_handler)"
    with subprocess.Popen([sys.executable, "-c", heed + LONG_JOB], **pipes) as caller:
        assert caller.stdout.readline() != caller.stdout.readline()
        caller.send_signal(how)
        assert caller.communicate(timeout=30) == (b"", b"")  # the workers hold these pipes too


@pytest.mark.parametrize("listening", [False, True])
def test_an_address_with_no_scheduler_is_an_error(listening, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.2)
    with socket.socket() as port, pytest.raises(OutOfReach, match="no Dask scheduler answers at"):
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        Workers.open(f"tcp://127.0.0.1:{port.getsockname()[1]}")


def test_a_scheduler_that_has_no_workers_or_goes_away_is_an_error(tmp_path, monkeypatch):
    with closing(Dask(tmp_path)) as dask, Workers.open(dask.address) as workers:
        with monkeypatch.context() as patch, pytest.raises(OutOfReach, match="has had no workers"):
            patch.setattr(cluster, "NO_WORKERS_S", 0.1)
            next(workers.map(abs, [1]))
        dask.add_worker()
        results = workers.map(time.sleep, [0.05] * 1000)
        next(results)
        dask.scheduler.kill()
        with pytest.raises(OutOfReach, match="was lost"):
            list(results)
