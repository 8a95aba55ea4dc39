"""A labelled collection of simulated captures, shaped like the SWIR paper's."""

import os
import random
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache, partial
from itertools import cycle, islice
from pathlib import Path

from sqlalchemy import select

from acquisition.capture.sink import open_sink
from acquisition.collection import pais, sessions, subjects
from acquisition.collection.catalogue import CATALOGUE
from acquisition.collection.labels import Labels
from acquisition.recording.calibration import Calibration
from acquisition.recording.frames import Recording
from acquisition.recording.header import Header
from acquisition.storage import calibrations
from acquisition.storage.store import Store, is_store
from acquisition.storage.tables import Capture, CaptureSession, Pai, Row, Subject
from devices.profile import load_profile
from devices.sequence import Plan, load_plans
from pad.sample import Example, Sample
from simulators import calibrated
from simulators.direct import DirectRecording, render
from simulators.scene import FleetBox, Presentation, Scene
from swirbox.progress import Track, untracked

FINGERS = 1, 2, 3, 4, 6, 7, 8, 9  # ISO positions: thumb to ring finger, of both hands
USES = 2  # of one instrument: few, so that a small set still splits by subject
DAY_S = 8 * 3600  # a capture is taken at some time of a working day
CONSENT_FORM = "simulated"


@dataclass(frozen=True)
class Take:
    subject: str
    presentation: Presentation


class CalibratedBox:
    """A simulated box with the sequence that it runs."""

    def __init__(self, box: FleetBox, calibration: Calibration, plan: Plan) -> None:
        self.box, self._calibration = box, calibration
        self._profile = calibration.profile(box.profile)
        self.plan = calibration.plan(plan, self._profile)
        self._key = _id(box.seed, box.profile, plan.sequence)

    def id_of(self, take: Take) -> str:
        return _id(take, self._key)

    def header(self) -> Header:
        return Header.of(self.plan, self._profile, "simulated", {}, self._calibration)


def synthesise(
    data_dir: Path,
    bona_fide: int,
    attacks: int,
    seed: int,
    sequence: str = "default",
    track: Track = untracked,
    box: FleetBox | None = None,
    plans: Mapping[str, Plan] | None = None,
) -> int:
    """Gives the number added: run again, it adds only what an interruption left out."""
    box = box or FleetBox(load_profile())
    plans = plans or load_plans(box.profile)
    if sequence not in plans:
        raise ValueError(f"there is no sequence {sequence!r}; the box has {', '.join(plans)}")
    if real := _real_contents(data_dir, box):
        raise ValueError(
            f"{data_dir} holds {real}, and simulated captures must not mix with real ones. "
            "Give --data-dir a folder of their own."
        )
    source = CalibratedBox(box, calibrated.in_force(data_dir, box), plans[sequence])
    takes = [*_bona_fide(bona_fide, seed), *_attacks(apportion(attacks), seed)]
    with Store(data_dir, create=True) as store:
        takes = [take for take in takes if not store.has_file(source.id_of(take))]
        labels = [_labels(store, take, box.seed) for take in takes]
        pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        try:
            add = partial(_add, store, source)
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
            id=_built_in(box_seed).id_of(take),
            subject=take.subject,
            species=None if take.presentation.kind == "bona_fide" else take.presentation.kind,
            origin="simulated",
            load=partial(_sample, take.presentation, box_seed),
            stamp=_built_in(box_seed).id_of(take),
            vetted=True,
            finger=take.presentation.finger,
        )
        for take in (*_bona_fide(bona_fide, seed), *_attacks(counts, seed))
    ]


def recording(presentation: Presentation, box_seed: int | None = None) -> Recording:
    """The default sequence on the built-in box. Only the frames that are read are drawn."""
    source = _built_in(box_seed)
    scene = Scene(presentation, source.box)
    return DirectRecording(source.header(), source.plan, scene, presentation.seed % DAY_S)


def _sample(presentation: Presentation, box_seed: int | None) -> Sample:
    return recording(presentation, box_seed).sample()


@lru_cache(maxsize=4)
def _built_in(box_seed: int | None) -> CalibratedBox:
    box = FleetBox(load_profile(), box_seed)
    return CalibratedBox(box, calibrated.calibrate(box), load_plans(box.profile)["default"])


def _real_contents(data_dir: Path, box: FleetBox) -> str | None:
    """What shows that a data directory is a real station's or a real collection's."""
    if calibrations.newest(data_dir, box.profile, "hardware")[0]:
        return "a real box's calibration"
    if not is_store(data_dir):
        return None
    with Store(data_dir) as store, store.reading() as db:
        if db.scalar(select(Capture.id).filter_by(simulated=False).limit(1)):
            return "real captures"
        enrolled = db.scalar(select(Subject.id).where(Subject.consent_form != CONSENT_FORM))
        # People enrolled to try the simulator have simulated captures to show for it.
        return (
            "enrolled people" if enrolled and not db.scalar(select(Capture.id).limit(1)) else None
        )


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


def _labels(store: Store, take: Take, box_seed: int | None) -> Labels:
    """A subject has one session a box. An attacker has one instrument, from their own finger."""

    def lacks(table: type[Row], key: str) -> bool:
        with store.reading() as db:
            return db.get(table, key) is None

    code, shown = take.subject, take.presentation
    site = "simulator" if box_seed is None else f"simulator-{box_seed}"
    subject_id, pai_id, session_id = (_id(what, code) for what in ("subject", "pai", site))
    if lacks(Subject, subject_id):
        consent = subjects.Consent(form=CONSENT_FORM, given_on=date.today())
        subjects.enrol(store, subjects.NewSubject(code=code, consent=consent), subject_id)
    if lacks(CaptureSession, session_id):
        session = sessions.NewSession(subject_id=subject_id, site=site)
        sessions.start(store, session, session_id)
    if shown.kind == "bona_fide":
        return Labels(session_id=session_id, finger=shown.finger, label="bona_fide")
    if lacks(Pai, pai_id):
        pai = pais.NewPai(
            code=code, species=shown.kind, variation=shown.variation, donor_id=subject_id
        )
        pais.register(store, pai, pai_id)
    return Labels(session_id=session_id, finger=shown.finger, label="attack", pai_id=pai_id)


def _add(store: Store, source: CalibratedBox, take: Take, labels: Labels) -> None:
    shown = take.presentation
    with open_sink(store, replace(source.header(), id=source.id_of(take))) as sink:
        sink.receive(render(source.plan, shown, source.box, shown.seed % DAY_S))
        sink.commit(
            labels,
            quality=[],
            decision="undecided",
            reason="no_model",
            sequence_s=source.plan.duration_s,
            total_s=0,
        )
