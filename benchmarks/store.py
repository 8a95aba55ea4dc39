"""A store of 2.5 million captures, or of the number given, through HTTP. It has no files."""

import random
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from statistics import median
from typing import Any

from sqlalchemy import insert

from acquisition.collection.captures import Filter
from acquisition.collection.catalogue import CATALOGUE
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture, CaptureSession, Change, Pai, Score, Subject
from tests.serving import Served

CAPTURES = 2_500_000
BATCH = 20_000
PER_SESSION = 24
SUBJECTS = 5000
PAIS = 4000
BEGAN = datetime(2024, 1, 1, tzinfo=UTC)
REPEATS = 7


def key(kind: str, number: int) -> str:
    return f"{random.Random(f'{kind}{number}').getrandbits(128):032x}"


def fill(folder: Path, count: int, site: str = "") -> None:
    """Only the oldest capture has the rare values, so that a page must look at all the others."""
    chance = random.Random(site)
    subjects = [
        {
            "id": key(f"{site}subject", n),
            "code": f"{site}S{n:05}",
            "consent_form": "v1",
            "consent_given_on": date(2024, 1, 1),
        }
        for n in range(SUBJECTS)
    ]
    species = chance.choices(list(CATALOGUE), [s.samples for s in CATALOGUE.values()], k=PAIS)
    pais = [
        {
            "id": key(f"{site}pai", n),
            "code": f"{site}P{n:05}",
            "species": name,
            "donor_id": subjects[n]["id"],
        }
        for n, name in enumerate(species)
    ]
    sessions = [
        {
            "id": key(f"{site}session", n),
            "subject_id": subjects[n % SUBJECTS]["id"],
            "site": "AB"[n % 2],
        }
        for n in range(count // PER_SESSION + 1)
    ]

    def capture(number: int) -> dict[str, Any]:
        session = sessions[number // PER_SESSION]
        pai = chance.choice(pais) if chance.random() < 0.18 else {}
        label = "attack" if pai else "bona_fide"
        return {
            "id": f"{chance.getrandbits(128):032x}",
            "created_at": BEGAN + timedelta(minutes=number),
            "origin": "hardware",
            "simulated": False,
            "sequence": "default",
            "channels": {"visible": 1, "nir_940": 1, "swir_1200": 1, "laser_1310": 100},
            "size_bytes": 0,
            "session_id": session["id"],
            "subject_id": session["subject_id"],
            "site": session["site"],
            "finger": chance.choice([1, 2, 3, 4, 6, 7, 8, 9]),
            "condition": "normal",
            "label": label,
            "pai_id": pai.get("id"),
            "species": pai.get("species"),
            "excluded": False,
            "kiosk": False,
            "quality": ["moved"] if chance.random() < 0.02 else [],
            "decision": label,
            "sequence_s": 1.05,
            "total_s": 1.2,
        }

    rare = {"site": "C", "finger": 10, "condition": "inked", "species": "rare/one"}
    rare |= {"origin": "imported", "quality": ["blurred"], "kiosk": True, "excluded": True}
    rare |= {"label": "attack", "decision": "bona_fide"}
    score = {"version": "v", "model": "skin", "score": 1, "threshold": 0, "deciding": True}
    change = {"who": "operator", "field": "finger", "before": "1", "after": "2"}

    def add(tables: dict[Any, list[dict[str, Any]]]) -> None:
        with store.writing() as db:
            if store.engine.name == "sqlite":
                db.connection().exec_driver_sql("PRAGMA cache_size=-500000")
            for table, rows in tables.items():
                db.connection().execute(insert(table), rows)

    with Store(folder, create=True) as store:
        add({Subject: subjects, Pai: pais, CaptureSession: sessions})
        for start in range(0, count, BATCH):
            rows = [capture(number) for number in range(start, min(start + BATCH, count))]
            rows[0] |= {} if start else rare
            scores = [score | {"capture_id": row["id"]} for row in rows]
            changes = [change | {"capture_id": row["id"]} for row in rows[::20]]
            add({Capture: rows, Score: scores, Change: changes})


def filters() -> Iterator[str]:
    values = {
        "id": ["abcd"],
        "subject_id": [key("subject", 0)],
        "session_id": [key("session", 0)],
        "pai_id": [key("pai", 0)],
        "site": ["A", "C"],
        "finger": [2, 10],
        "condition": ["normal", "inked"],
        "label": ["bona_fide", "attack", "any", "none"],
        "species": ["fakefinger/playdoh", "rare/one"],
        "group": ["fakefinger", "rare"],
        "decision": ["bona_fide", "undecided"],
        "contradicts": [False, True],
        "quality": ["good", "bad", "blurred"],
        "excluded": [False, True],
        "reviewed": [False, True],
        "kiosk": [False, True],
        "origin": ["hardware", "imported", "replay"],
        "since": ["2024-01-01", "2030-01-01"],
        "until": ["2030-01-01", "2024-01-01T00:01"],
    }
    yield ""
    yield from (f"{name}={value}" for name in Filter.model_fields for value in values[name])
    yield "label=bona_fide&site=A&finger=2&quality=good&excluded=false"
    yield "label=bona_fide&site=A&excluded=false&since=2024-01-01&condition=inked"
    yield "label=attack&group=rare&contradicts=true"
    yield "label=bona_fide&decision=attack"
    yield "label=attack&since=2024-02-01&until=2024-03-01"
    yield "label=bona_fide&after=1000"


def took_ms(served: Served, url: str, method: str = "GET", repeats: int = REPEATS) -> float:
    times_s = []
    for _ in range(repeats):
        start = time.perf_counter()
        served.admin.request(method, url).raise_for_status()
        times_s.append(time.perf_counter() - start)
    return median(times_s) * 1e3


def report(title: str, times_ms: dict[str, float], shown: int) -> None:
    print(f"{title}: median {median(times_ms.values()):.0f} ms of {len(times_ms)}; the slowest:")
    for name in sorted(times_ms, key=times_ms.__getitem__, reverse=True)[:shown]:
        print(f"  {times_ms[name]:6.0f} ms  {name}")


def other_routes(served: Served) -> list[str]:
    """Each GET that needs neither a capture's file nor a job, and does not stream."""
    ids = {f"{kind}_id": key(kind, 0) for kind in ("subject", "session", "pai")}
    ids["capture_id"] = served.admin.get("/captures").json()["items"][0]["id"]
    paths = served.admin.get("/openapi.json").json()["paths"]
    urls = []
    for path in paths.keys() - {"/events", "/preview", "/captures/counts"}:
        for name, value in ids.items():
            path = path.replace(f"{{{name}}}", value)
        if "{" not in path and served.admin.get(path).is_success:
            urls.append(path)
    return [*urls, "/subjects?search=zz", "/pais?limit=500", "/sessions?ended=true"]


def start_s(folder: Path) -> float:
    start = time.perf_counter()
    with Served(folder) as served:
        served.ready()
        return time.perf_counter() - start


def measure(full: Path, empty: Path) -> None:
    starts_s = [(start_s(empty), start_s(full)) for _ in range(3)]
    empty_s, full_s = map(min, zip(*starts_s, strict=True))
    print(f"start-up: {full_s:.2f} s, {full_s / empty_s:.2f} x an empty store's")
    with Served(full) as served:
        served.ready()
        report("a page", {q: took_ms(served, f"/captures?{q}") for q in filters()}, 6)
        counted = (query for query in filters() if "after" not in query)
        report(
            "counts", {q: took_ms(served, f"/captures/counts?{q}", repeats=3) for q in counted}, 4
        )
        report("other routes", {url: took_ms(served, url) for url in other_routes(served)}, 6)
        url = f"/subjects/{key('subject', 1)}"
        print(f"erasure: {took_ms(served, url, 'DELETE', repeats=1):.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        fill(Path(scratch, "full"), int(sys.argv[1]) if sys.argv[1:] else CAPTURES)
        measure(Path(scratch, "full"), Path(scratch, "empty"))
