"""Makes this folder's files. Run it with release e501699, from an empty folder."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import onnx.parser

from acquisition.archive import exports, replay
from acquisition.bringup import calibrations, target
from acquisition.capturefile import CaptureFile
from acquisition.capturing.decision import Hearing
from acquisition.capturing.intake import intake
from acquisition.capturing.models import Models
from acquisition.collection import catalogue, corrections, erasure, pais, sessions, subjects
from acquisition.collection.captures import Filter
from acquisition.collection.labels import Labels
from acquisition.recording import Header, LiveRecording
from acquisition.storage import tokens
from acquisition.storage.store import Store
from api.playback import Player
from devices.profile import Region, load_profile
from devices.sequence import load_plans, make_plan
from pad.detector import Detector
from pad.model import untracked
from pad.sample import Example
from pad.training import train
from simulators.direct import render
from simulators.scene import Presentation
from tests.pad.networks.made_up import saved, vgg_weights

WINDOWS = {"visible": (slice(285, 741, 6), slice(17, 1265, 6)), "swir": (slice(64, 192, 4), slice(0, 320, 4))}  # fmt: skip
SIZES = {
    "visible": {"width": 208, "height": 76, "roi": Region(x=6, y=6, width=196, height=64)},
    "swir": {"width": 80, "height": 32, "roi": Region(x=4, y=4, width=72, height=24)},
}
paper = load_profile()
cameras = {name: camera.model_copy(update=SIZES[name]) for name, camera in paper.cameras.items()}
profile = paper.model_copy(update={"cameras": cameras})
sequence = load_plans(profile)["default"].sequence
laser = {"laser_1310": sequence.channels["laser_1310"].model_copy(update={"frames": 10})}
plan = make_plan("short", sequence.model_copy(update={"channels": sequence.channels | laser}), profile)  # fmt: skip


class TinyBox:
    devices = {name: {"serial": f"{name}-1"} for name in SIZES}  # noqa: RUF012

    def __init__(self, presentation):
        self.presentation = presentation

    def run(self, plan):
        for slot, frame in render(plan, self.presentation):
            yield slot, replace(frame, pixels=frame.pixels[WINDOWS[slot.camera]].copy())


def example(number, calibration=None):
    species = "fakefinger/wax" if number % 2 else None
    own = calibration.plan(plan, profile) if calibration else plan
    recording = LiveRecording(Header.of(own, profile, "simulated", {}, calibration))
    for arrival in TinyBox(Presentation(species or "bona_fide", number, number)).run(own):
        recording.add(*arrival)
    return Example(f"e{number}", f"s{number}", species, "simulated", recording.sample)


def capture(seed, labels, kind="bona_fide", calibration=None, keep=True, **columns):
    own = calibration.plan(plan, profile) if calibration else plan
    header = Header.of(own, profile, "simulated", TinyBox.devices, calibration)
    with intake(store, header, keep) as taking:
        taking.receive(TinyBox(Presentation(kind, seed, seed)).run(own))
        verdict = Hearing(models.deciding, taking.recording.sample(), True).verdict(True, 60)
        verdict.score.deciding = True
        row = taking.row(
            quality=[], decision=verdict.decision, reason=verdict.reason, scores=[verdict.score],
            sequence_s=own.duration_s, total_s=0.2, **columns,
        )  # fmt: skip
        row = taking.commit(row, labels)
    if keep:
        models.rescore(row, models.shadows)
    return row


def person(code, **more):
    consent = {"form": "v1", "given_on": "2026-01-02"}
    return subjects.enrol(store, subjects.NewSubject(code=code, consent=consent, **more))


store = Store(Path("store"), create=True)
measured = target.measure(TinyBox(Presentation("target")), profile, [plan], "simulated")
calibration = calibrations.save(store.root, measured)
plain = [example(number) for number in range(100, 130)]
flat = [example(number, calibration) for number in range(200, 230, 2)]

Path("mine.onnx").write_bytes(
    onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
    mine (float[N, 2, 16, 24] x) => (float[N, C] means) {
        means = ReduceMean <axes = [2, 3], keepdims = 0> (x)
    }""").SerializeToString()
)
Path("mine.toml").write_text(
    'file = "mine.onnx"\nchannels = ["swir_1450", "swir_1200"]\nsize = [16, 24]\nattack = 0'
)
skin, net = {"patch": 4, "laser_frames": 10}, {"epochs": 3, "batch": 4, "filters": 4}
recipes = {
    "skin": ("skin", plain, skin),
    "skin-flat": ("skin", flat, skin),
    "lbp": ("lbp", plain, {}),
    **{kind: (kind, plain, {"k": 4}) for kind in ("sift-bow", "sift-vlad", "sift-fv")},
    "laser-lrcn": ("laser-lrcn", plain, net | {"length": 10}),
    "laser-resnet": ("laser-resnet", plain, net),
    "swir-ae": ("swir-ae", plain, net),
    "swir-vgg16": ("swir-vgg16", plain, net | {"pretrained": saved(vgg_weights("vgg16", 4), Path())}),
    "onnx": ("onnx", plain, {"manifest": "mine.toml"}),
    "fusion": ("fusion", plain, {"members": ["skin", "lbp"], "member_settings": {"skin": skin}}),
}  # fmt: skip
for name, recipe in recipes.items():
    train(*recipe, folds=1).save(Path(f"models/{name}.model"))

models = Models(store)
for name, role in ("skin", "deciding"), ("lbp", "shadow"), ("skin-flat", "idle"):
    models.assign(models.install(Path(f"models/{name}.model").read_bytes()).version, role)
kiosk = tokens.create(store, "kiosk", "door")[0]
secret = tokens.create(store, "operator", "bench")[1]
catalogue.add(store, catalogue.NewSpecies(name="overlay/agar", description="The lab's own"))
first = person("S001", attributes={"age_band": "30-39", "smoker": False})
second, erased = person("Ö02"), person("S003")
subjects.enrol(store, subjects.NewSubject(code="S004"))
wax = pais.register(
    store, pais.NewPai(code="WAX-1", species="fakefinger/wax", recipe="Cast", donor_id=second.id)
)
steps = {"fingers": [2, 3, 7], "pai_ids": [wax.id]}
session = sessions.start(store, sessions.NewSession(subject_id=first.id, site="north", plan=steps))
real = Labels(session_id=session.id, finger=2, label="bona_fide")
capture(1, real)
sessions.retake(store, session.id, None, "bench", "slipped")
capture(2, real, calibration=calibration)
sessions.skip(store, session.id, 2)
fake = Labels(session_id=session.id, label="attack", pai_id=wax.id)
capture(3, fake, "fakefinger/wax", calibration)
other = sessions.start(store, sessions.NewSession(subject_id=second.id, operator="bench"))
row = capture(4, Labels(session_id=other.id, finger=7, label="bona_fide"))
corrections.correct(store, row.id, corrections.Correction(condition="dry", reason="seen"), "bench")
sessions.end(store, other.id)
capture(5, Labels(), keep=False, kiosk=True, token_id=kiosk.id, idempotency_key="k1")
gone = sessions.start(store, sessions.NewSession(subject_id=erased.id))
capture(6, Labels(session_id=gone.id, finger=2, label="bona_fide"))
erasure.erase(store, erased.id, "admin")
originals = replay.stored(store, session.id)
with closing(Player(True)) as player:
    begun = replay.begin(store, session.id, None, len(originals))
    replay.keep(store, begun, originals, player, models, "flat_out", untracked)
exports.write(store, exports.begin(store, Filter(), Path("export"), "admin"), Filter(), untracked)
store.engine.dispose()
with closing(sqlite3.connect("store/swirbox.db")) as db, db:
    db.execute("UPDATE exports SET path = '/srv/backups/export'")
    db.commit()
    db.execute("VACUUM")
shutil.rmtree("store/pending")

files = {path.stem: CaptureFile(path) for path in sorted(Path("store").glob("captures/*/*"))}
expected = {
    "operator_token": secret,
    "planned_session": session.id,
    "captures": {
        key: {
            name: {
                "raw_sha256": hashlib.sha256(file.raw(name).tobytes()).hexdigest(),
                "corrected_mean": float(file.corrected(name).mean(dtype="f8")),
            }
            for name in file.header.channels
        }
        for key, file in files.items()
    },
    "models": {},
}
for name in recipes:
    detector = Detector.load(Path(f"models/{name}.model"))
    answers = {key: detector.assess(file.sample()) for key, file in files.items()}
    expected["models"][name] = {
        "version": detector.version,
        "threshold": detector.card.threshold,
        "scores": {key: None if a.reason else a.score for key, a in answers.items()},
    }
Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")
