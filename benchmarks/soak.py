"""Captures under seeded random faults, every stored frame held against what the sensors sent.

python -m benchmarks.soak [CAPTURES] [SEED]. A thousand take about ten minutes and 6 GB of disk.
"""

import random
import socket
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import httpx
import psutil
from isal.isal_zlib import crc32

from acquisition.archive.verify import verify
from acquisition.capturefile import CaptureFile
from acquisition.collection import captures
from acquisition.storage import tokens
from api.server import Server
from api.service import Service, running
from api.settings import Settings
from simulators.faults import Fault, possible_faults
from simulators.scene import VARIATIONS, Presentation

FAULT_SHARE = 0.15
LASER_SHARE = 0.1


def wrong_frames(service: Service, capture_id: str) -> int:
    """A frame is right if its sensor sent those very pixels, under that light, at that step."""
    file = CaptureFile(captures.file(service.store, capture_id))
    slots = service.station.plans[file.header.sequence_name].slots
    stacks = {name: file.raw(name) for name in file.header.channels}
    truths = {e.crc32: e for emitted in service.simulator.emitted().values() for e in emitted}
    wrong, starts_us = 0, Counter()
    for slot in slots:
        truth = truths.get(crc32(stacks[slot.channel][slot.index]))
        if truth and truth.lights == ((slot.channel,) if slot.on_us else ()):
            starts_us[truth.t_us - slot.at_us] += 1
        else:
            wrong += 1
    return wrong + starts_us.total() - max(starts_us.values(), default=0)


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


def soak(service: Service, client: httpx.Client, count: int, dice: random.Random) -> bool:
    possible = possible_faults(service.station.profile)
    faults = [(device, fault) for device, own in possible.items() for fault in own]
    answered, outcomes, wrong, lit, slowest_s = [], Counter(), 0, 0, 0.0
    for number in range(1, count + 1):
        kind = dice.choice(["bona_fide", dice.choice(list(VARIATIONS))])
        service.simulator.present(Presentation(kind, number))
        struck = dice.sample(faults, dice.choice([1, 1, 2])) if dice.random() < FAULT_SHARE else []
        sequence = "default" if dice.random() < LASER_SHARE else "no_laser"
        for device, fault in struck:
            at_frame = dice.randrange(105 if sequence == "default" else 5)
            service.simulator.inject(Fault(device, fault, at_frame))
        answer = client.post("/capture", json={"sequence": sequence})
        outcomes["faulted" if struck else "clean", answer.json().get("code", "stored")] += 1
        lit += bool(service.simulator.state()["lights_on"])
        if answer.status_code == 201:
            answered.append(answer.json()["id"])
            wrong += wrong_frames(service, answered[-1])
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
    return not (wrong or lost or unanswered or lit)


def main(count: int = 1000, seed: int = 1) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        running(Settings(simulate=True, data_dir=Path(folder))) as service,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        server = Server(service, None)
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        headers = {"Authorization": f"Bearer {tokens.create(service.store, 'operator', '')[1]}"}
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
                recovery_s(service, client)
                sound = soak(service, client, count, random.Random(seed))
        finally:
            server.should_exit = True
            thread.join()
    sys.exit(not sound)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
