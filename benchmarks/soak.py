"""Captures under seeded random faults, every stored frame held against what the sensors sent.

python -m benchmarks.soak [CAPTURES] [SEED] [DRIVER]. The box is a fleet's, with small frames. Each
restart finds the cameras as a viewer would leave them. Two thousand take about twenty minutes.
"""

import logging
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
from isal.isal_zlib import crc32

from acquisition.archive.verify import verify
from acquisition.collection import captures
from acquisition.storage import tokens
from api.connections import Listener
from api.server import Server
from api.service import Service, running
from api.settings import Settings
from devices.steps import CLOCK_ERROR
from simulators.faults import Fault, possible_faults
from simulators.scene import VARIATIONS, Presentation

FAULT_SHARE = 0.15
MAX_REFUSED = 0.01  # without a fault: a box that stores nothing stores nothing wrong
LASER_SHARE = 0.05
CAPTURES_OF_A_FINGER = 20
SMALL_BOX = """
[cameras.visible]
width = 328
height = 160
roi = { x = 14, y = 30, width = 300, height = 100 }

[cameras.swir]
width = 164
height = 80
roi = { x = 7, y = 15, width = 150, height = 50 }
"""


@contextmanager
def station(
    folder: Path, profile: str, box_seed: int | None
) -> Iterator[tuple[Service, httpx.Client]]:
    """A real server in this process, so that its simulator can be asked for the truth."""
    (path := folder / "box.toml").write_text(profile)
    settings = Settings(simulate=True, data_dir=folder / "data", profile=path, box_seed=box_seed)
    with running(settings) as service, Listener("127.0.0.1", 0) as listener:
        server = Server(service, None, listener)
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        headers = {"Authorization": f"Bearer {tokens.create(service.store, 'operator', '')[1]}"}
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
                recovery_s(service, client)
                yield service, client
        finally:
            server.should_exit = True
            thread.join()


def wrong_frames(service: Service, capture_id: str) -> int:
    """A frame is right if its sensor sent those very pixels, under that light, at that step."""
    file = captures.recording(service.store, capture_id)
    slots = service.station.setup.plans[file.header.sequence_name].slots
    stacks = {name: file.raw(name) for name in file.header.channels}
    truths = {e.crc32: e for emitted in service.simulator.emitted().values() for e in emitted}
    wrong, start_us = 0, None
    for slot in slots:
        truth = truths.get(crc32(stacks[slot.channel][slot.index]))
        if truth and truth.lights == ((slot.channel,) if slot.on_us else ()):
            start_us = start_us or truth.t_us - slot.at_us
            wrong += abs(truth.t_us - start_us - slot.at_us) > 200 + CLOCK_ERROR * slot.at_us
        else:
            wrong += 1
    return wrong


def footprint() -> str:
    processes = [psutil.Process(), *psutil.Process().children()]
    megabytes = sum(p.memory_info().rss for p in processes) / 1e6
    threads, handles = sum(p.num_threads() for p in processes), sum(p.num_fds() for p in processes)
    return f"{megabytes:.0f} MB, {threads} threads, {handles} handles"


def recovery_s(service: Service, client: httpx.Client) -> float:
    service.simulator.mend()
    start = time.monotonic()
    while not client.get("/health").is_success and time.monotonic() < start + 60:
        time.sleep(0.05)
    return time.monotonic() - start


def left_on(service: Service) -> list[str]:
    """While the station tests a failed light or camera, only one that stays on counts."""
    shining = service.simulator.state()["lights_on"]
    if shining and any(service.station.faults.current()) and not service.station.box.faults:
        time.sleep(0.2)
        return [name for name in service.simulator.state()["lights_on"] if name in shining]
    return shining


def soak(service: Service, client: httpx.Client, count: int, dice: random.Random) -> bool:
    possible = possible_faults(service.station.setup.profile)
    faults = [(device, fault) for device, own in possible.items() for fault in own]
    faults = [pair for pair in faults if pair[1] != "swapped_wires"]  # a wiring fault is doctor's
    answered, outcomes, wrong, lit, slowest_s = [], Counter(), 0, 0, 0.0
    for number in range(1, count + 1):
        if number % CAPTURES_OF_A_FINGER == 1:
            kind = dice.choice(["bona_fide", dice.choice(list(VARIATIONS))])
            service.simulator.present(Presentation(kind, number))
        drawn = dice.sample(faults, dice.choice([1, 1, 2])) if dice.random() < FAULT_SHARE else []
        sequence = "default" if dice.random() < LASER_SHARE else "no_laser"
        frames = 105 if sequence == "default" else 5
        struck = [Fault(*fault, dice.choice([0, dice.randrange(frames)])) for fault in drawn]
        for fault in struck:
            service.simulator.inject(fault)
        answer = client.post("/capture", json={"sequence": sequence})
        outcomes["faulted" if struck else "clean", answer.json().get("code", "stored")] += 1
        if shining := left_on(service):
            lit += 1
            print(f"{number:5}: {shining} left on under {struck}")
        if answer.status_code == 201:
            answered.append(answer.json()["id"])
            if spoiled := wrong_frames(service, answered[-1]):
                wrong += spoiled
                print(
                    f"{number:5}: {spoiled} wrong frames under {struck}: {answer.json()['quality']}"
                )
        slowest_s = max(slowest_s, recovery_s(service, client))
        if number % max(1, count // 10) == 0:
            print(f"{number:5}: {footprint()}", flush=True)
    for (how, code), times in sorted(outcomes.items()):
        print(f"{times:5} {how}: {code}")
    findings = verify(service.store)
    lost = sum(not service.store.has_file(capture_id) for capture_id in answered)
    lost += len(findings.problems)
    unanswered = findings.captures - len(answered)
    print(
        f"{wrong} wrong frames, {lost} captures acknowledged and lost, {unanswered} stored "
        f"unacknowledged, {lit} left a light on; {service.station.box.restarts} restarts, "
        f"ready again within {slowest_s:.1f} s"
    )
    refused = sum(n for (how, code), n in outcomes.items() if how == "clean" and code != "stored")
    return not (wrong or lost or unanswered or lit or refused > count * MAX_REFUSED)


def main(count: str = "2000", seed: str = "1", driver: str = "bobcat") -> None:
    logging.disable(logging.WARNING)  # of each fault
    profile = f'{SMALL_BOX}driver = "{driver}"'
    with (
        tempfile.TemporaryDirectory() as folder,
        station(Path(folder), profile, int(seed)) as (service, client),
    ):
        sound = soak(service, client, int(count), random.Random(int(seed)))
    sys.exit(not sound)


if __name__ == "__main__":
    main(*sys.argv[1:])
