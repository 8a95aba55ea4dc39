"""Small stores, made quickly: a box with tiny cameras whose frames are noise."""

import numpy as np

from acquisition.capture.sink import open_sink
from acquisition.collection import pais, sessions, subjects
from acquisition.collection.labels import Labels
from acquisition.recording.header import Header
from acquisition.storage.tables import Score
from devices.camera import Frame
from devices.profile import Region, load_profile
from devices.sequence import load_plans

CONSENT = {"form": "v1", "given_on": "2020-01-02"}
PAPER = load_profile()
SMALL = {"width": 64, "height": 48, "roi": Region(x=2, y=4, width=60, height=20)}
PROFILE = PAPER.model_copy(
    update={"cameras": {n: c.model_copy(update=SMALL) for n, c in PAPER.cameras.items()}}
)
PLANS = load_plans(PROFILE)


def person(store, code, **session):
    """A new subject's new session."""
    new = subjects.NewSubject(code=code, consent=CONSENT, attributes={"age_band": "30-39"})
    subject = subjects.enrol(store, new)
    return sessions.start(store, sessions.NewSession(subject_id=subject.id, **session))


def instrument(store, code, species="fakefinger/playdoh", **more):
    return pais.register(store, pais.NewPai(code=code, species=species, **more))


def capture(store, session=None, pai=None, origin="hardware", plan=None, profile=PROFILE, **row):
    plan = plan or PLANS["no_laser"]
    header = Header.of(plan, profile, origin, {})
    noise = np.random.default_rng(0)

    def frame(slot):
        info = header.channels[slot.channel]
        return Frame(noise.integers(0, info.full_scale + 1, info.shape[1:], np.uint16), 1, 0)

    labels = Labels()
    if session:
        label = "attack" if pai else "bona_fide"
        labels = Labels(session_id=session.id, label=label, pai_id=pai and pai.id, finger=2)
    score = Score(version="abc", model="skin", score=0.25, threshold=0, deciding=True)
    with open_sink(store, header) as sink:
        sink.receive((slot, frame(slot)) for slot in plan.slots)
        columns = {"quality": [], "decision": "bona_fide", "sequence_s": 0.1, "total_s": 0.2}
        return sink.commit(labels, scores=[score], **columns | row)
