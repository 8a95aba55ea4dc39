"""A labelled collection of simulated captures, shaped like the SWIR paper's."""

import os
import random
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache, partial
from itertools import cycle, islice
from pathlib import Path

from acquisition.capture.sink import open_sink
from acquisition.collection import pais, sessions, subjects
from acquisition.collection.catalogue import CATALOGUE
from acquisition.collection.labels import Labels
from acquisition.recording.frames import Recording
from acquisition.recording.header import Header
from acquisition.storage.store import Store
from acquisition.storage.tables import CaptureSession, Pai, Row, Subject
from devices.profile import Profile, load_profile
from devices.sequence import Plan, load_plans
from pad.sample import Example, Sample
from simulators.direct import DirectRecording, render
from simulators.scene import FleetBox, Presentation, Scene
from swirbox.progress import Track, untracked

FINGERS = 1, 2, 3, 4, 6, 7, 8, 9  # ISO positions: thumb to ring finger, of both hands
DAY_S = 8 * 3600
USES = 2  # of one instrument: few, so that a small set still splits by subject


@dataclass(frozen=True)
class Take:
    subject: str
    presentation: Presentation

    @property
    def id(self) -> str:
        return _id(self)


def synthesise(
    data_dir: Path,
    bona_fide: int,
    attacks: int,
    seed: int,
    sequence: str = "default",
    track: Track = untracked,
) -> int:
    """Gives the number added: run again, it adds only what an interruption left out."""
    profile = load_profile()
    plans = load_plans(profile)
    if sequence not in plans:
        raise ValueError(f"there is no sequence {sequence!r}; built in are {', '.join(plans)}")
    takes = [*_bona_fide(bona_fide, seed), *_attacks(apportion(attacks), seed)]
    with Store(data_dir, create=True) as store:
        takes = [take for take in takes if not store.has_file(take.id)]
        labels = [_labels(store, take) for take in takes]
        pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        try:
            add = partial(_add, store, profile, plans[sequence])
            for future in track(
                [pool.submit(add, *job) for job in zip(takes, labels, strict=True)], "Simulating"
            ):
                future.result()
        finally:
            pool.shutdown(cancel_futures=True)
    return len(takes)


def examples(
    bona_fide: int,
    attacks: int,
    seed: int,
    box_seed: int | None = None,
    species: Sequence[str] | None = None,
) -> list[Example]:
    """What `synthesise` would store, drawn as it is read. `species` share the attacks evenly."""
    counts = Counter(islice(cycle(species), attacks)) if species else apportion(attacks)
    return [
        Example(
            take.id,
            take.subject,
            None if take.presentation.kind == "bona_fide" else take.presentation.kind,
            "simulated",
            partial(_sample, take.presentation, box_seed),
            stamp=f"box {box_seed}",
            vetted=True,
        )
        for take in (*_bona_fide(bona_fide, seed), *_attacks(counts, seed))
    ]


def recording(presentation: Presentation, box_seed: int | None = None) -> Recording:
    """The default sequence on the built-in box, at some time of a working day."""
    box, plan = _box(box_seed)
    header = Header.of(plan, box.profile, "simulated", {})
    return DirectRecording(header, plan, Scene(presentation, box), presentation.seed % DAY_S)


def _sample(presentation: Presentation, box_seed: int | None) -> Sample:
    return recording(presentation, box_seed).sample()


@lru_cache(maxsize=4)
def _box(box_seed: int | None) -> tuple[FleetBox, Plan]:
    profile = load_profile()
    return FleetBox(profile, box_seed), load_plans(profile)["default"]


def apportion(attacks: int) -> Counter[str]:
    """As in table 2, but with every species once before any twice (Adams's method)."""
    counts: Counter[str] = Counter()
    for _ in range(attacks):
        counts[max(CATALOGUE, key=lambda s: CATALOGUE[s].samples / (counts[s] or 1e-9))] += 1
    return counts


def _bona_fide(count: int, seed: int) -> Iterator[Take]:
    per_subject = min(len(FINGERS), max(1, count // 25))  # a small set still has many people
    for number in range(count):
        subject = f"SIM{seed}-{number // per_subject:04}"
        finger = FINGERS[number % per_subject]
        yield Take(
            subject, Presentation("bona_fide", _seed(subject, finger), _seed(subject), finger)
        )


def _attacks(counts: Counter[str], seed: int) -> Iterator[Take]:
    for species, captures in counts.items():
        index = list(CATALOGUE).index(species)
        variations = CATALOGUE[species].variations
        for number in range(captures):
            subject = f"SIM{seed}-A{index:02}-{number // USES:04}"
            variation = variations[(seed + number // USES) % len(variations)]
            yield Take(
                subject, Presentation(species, _seed(subject, number), _seed(subject), 2, variation)
            )


def _seed(*parts: object) -> int:
    return random.Random(repr(parts)).getrandbits(62)


def _id(*parts: object) -> str:
    """The same command makes the same ids, and so the same splits."""
    return uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)).hex


def _labels(store: Store, take: Take) -> Labels:
    """Each subject has one session; one who attacks has one instrument, from their own finger."""

    def lacks(table: type[Row], key: str) -> bool:
        with store.reading() as db:
            return db.get(table, key) is None

    code, shown = take.subject, take.presentation
    subject_id, session_id, pai_id = (_id(what, code) for what in ("subject", "session", "pai"))
    if lacks(Subject, subject_id):
        consent = subjects.Consent(form="simulated", given_on=date.today())
        subjects.enrol(store, subjects.NewSubject(code=code, consent=consent), subject_id)
    if lacks(CaptureSession, session_id):
        session = sessions.NewSession(subject_id=subject_id, site="simulator")
        sessions.start(store, session, session_id)
    if shown.kind == "bona_fide":
        return Labels(session_id=session_id, finger=shown.finger, label="bona_fide")
    if lacks(Pai, pai_id):
        pai = pais.NewPai(
            code=code, species=shown.kind, variation=shown.variation, donor_id=subject_id
        )
        pais.register(store, pai, pai_id)
    return Labels(session_id=session_id, finger=shown.finger, label="attack", pai_id=pai_id)


def _add(store: Store, profile: Profile, plan: Plan, take: Take, labels: Labels) -> None:
    header = replace(Header.of(plan, profile, "simulated", {}), id=take.id)
    with open_sink(store, header) as sink:
        sink.receive(render(plan, take.presentation))
        row = sink.row(
            quality=[],
            decision="undecided",
            reason="no_model",
            sequence_s=plan.duration_s,
            total_s=0,
        )
        sink.commit(row, labels)
