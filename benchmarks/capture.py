"""What a capture costs beyond its light, on the simulated box."""

import tempfile
import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

import h5py
import numpy as np
import psutil

from acquisition.capture.attempt import Attempt, Call, Order
from acquisition.recording.frames import LiveRecording
from acquisition.storage.files import sha256, sync
from api.service import Service, running
from api.settings import Settings
from devices.camera import Frame
from devices.sequence import Plan, Slot
from swirbox.client import verify
from tests.serving import Served

CAPTURES = 20


def latency(served: Served, sequence: str = "default", captures: int = CAPTURES) -> str:
    """From the request to the answer, as the caller sees it."""
    times_s = []
    for seed in range(captures):
        served.present(seed=seed)
        start = time.perf_counter()
        sequence_s = served.capture(sequence=sequence)["timing"]["sequence_s"]
        times_s.append(time.perf_counter() - start)
    median, p95 = np.percentile(times_s, [50, 95])
    return (
        f"{median * 1e3:.0f} ms, {median / sequence_s:.2f} x the sequence's {sequence_s} s "
        f"(p95 {p95 / sequence_s:.2f} x)"
    )


def door(served: Served) -> str:
    """From a still finger to the verified print: a kiosk's capture, beside a stored one."""
    keys = served.anyone.get("/keys").json()
    times_s: dict[str, list[float]] = {"kiosk": [], "operator": []}
    for seed in range(CAPTURES):
        served.present(seed=seed)
        for role, taken_s in times_s.items():
            client, order = served.new_client(role), {"print": "iso", "nonce": f"n{seed}"}
            start = time.perf_counter()
            answer = client.post("/capture", json=order).raise_for_status().json()
            if verify(answer, keys, order["nonce"], origins=["simulated"]).print:
                taken_s.append(time.perf_counter() - start)
    (short, short_p95), (full, _) = (np.percentile(t, [50, 95]) * 1e3 for t in times_s.values())
    return (
        f"{short:.0f} ms (p95 {short_p95:.0f}; {len(times_s['kiosk'])} prints of {CAPTURES}); "
        f"with the full sequence {full:.0f} ms; {full / short:.1f} x less"
    )


@contextmanager
def busy(served: Served) -> Iterator[None]:
    """Keep an export, a rescoring and two previews going."""
    over = threading.Event()
    model = served.admin.get("/models").json()["items"][0]["id"]

    def preview() -> None:
        with served.operator.stream("GET", "/preview") as response:
            for _ in takewhile(lambda _: not over.is_set(), response.iter_bytes()):
                pass

    def repeat(path: str) -> None:
        while not over.is_set():
            job = served.admin.post(path).raise_for_status().json()["id"]
            while served.admin.get(f"/jobs/{job}").json()["state"] == "running":
                time.sleep(0.2)
            served.admin.delete(f"/exports/{job}")

    with ThreadPoolExecutor(4) as pool:
        work = [pool.submit(preview) for _ in range(2)]
        work += [pool.submit(repeat, path) for path in ("/exports", f"/models/{model}/rescore")]
        try:
            yield
        finally:
            over.set()
        for future in work:
            future.result()


def preview_rate(served: Served, seconds: float = 3) -> float:
    with served.operator.stream("GET", "/preview") as response:
        end = time.perf_counter() + seconds
        parts = takewhile(lambda _: time.perf_counter() < end, response.iter_bytes())
        return b"".join(parts).count(b"--frame") / seconds


def over_http(folder: Path) -> None:
    start = time.perf_counter()
    with Served(folder) as served:
        served.ready()
        print(f"ready after {time.perf_counter() - start:.1f} s")
        for sequence in "default", "no_laser":
            print(f"POST /capture, {sequence}: {latency(served, sequence)}")
        print(f"a kiosk's signed print: {door(served)}")
        service = psutil.Process(served.process.pid)
        resident = sum(p.memory_info().rss for p in [service, *service.children()])
        print(f"memory of all processes: {resident / 1e6:.0f} MB")
        print(f"preview: {preview_rate(served):.1f} frames a second")
        with busy(served):
            print(f"beside exports, rescoring and two previews: {latency(served)}")


def tail_s(service: Service) -> float:
    box, plan = service.station.box, service.station.setup.plans["default"]
    run, last_s = box.run, 0.0

    def timed(running: Plan) -> Generator[tuple[Slot, Frame], None, None]:
        nonlocal last_s
        for arrival in run(running):
            last_s = time.perf_counter() if running is plan else last_s
            yield arrival

    box.run = timed
    service.station.capture(Attempt(Call(Order())))
    box.run = run
    return time.perf_counter() - last_s


def plain_tail_s(service: Service, path: Path) -> float:
    """Capture, then write with h5py's gzip, then score. It is spared the checks and the row."""
    station, plan = service.station, service.station.setup.plans["default"]
    recording = LiveRecording(station.setup.header(plan))
    for arrival in station.box.run(plan):
        recording.add(*arrival)
    start = time.perf_counter()
    with h5py.File(path, "w") as file:
        for name in recording.header.channels:
            file.create_dataset(f"channels/{name}", data=recording.raw(name), compression="gzip")
    sync(path)
    sha256(path)
    service.models.judge(recording.sample(), simulated=True).verdict([], 60)
    return time.perf_counter() - start


def after_the_last_frame(folder: Path) -> None:
    with running(Settings(simulate=True, data_dir=folder)) as service:
        service.station.box.tried.wait()
        pairs = [(tail_s(service), plain_tail_s(service, folder / "plain.h5")) for _ in range(5)]
    ours, plain = np.median(pairs, axis=0) * 1e3
    print(f"after the last frame: {ours:.0f} ms; plain {plain:.0f} ms; {plain / ours:.1f} x less")


if __name__ == "__main__":
    for part in over_http, after_the_last_frame:
        with tempfile.TemporaryDirectory() as folder:
            part(Path(folder, "data"))
