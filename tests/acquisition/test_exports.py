import hashlib
import json
import shutil
import stat
import subprocess
from datetime import date
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sqlalchemy import select, update

from acquisition import dataset
from acquisition.archive import erasure, exportfolder, exportformat, exports, jobs, merge, replay
from acquisition.archive.exportfolder import BadExport, ExportFolder
from acquisition.archive.imports import take_in
from acquisition.archive.selection import Selection
from acquisition.archive.verify import verify
from acquisition.capture.signing import Signer
from acquisition.collection import catalogue, sessions, subjects
from acquisition.collection.corrections import Correction, correct
from acquisition.scoring.models import Models
from acquisition.storage import tokens
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture, Export, Subject
from pad.data.audit import audit
from pad.detector import Detector
from pad.modelfile import marks
from simulators import DEFAULT_MODEL
from swirbox.errors import Conflict, Refusal
from swirbox.progress import untracked
from tests.acquisition import tiny
from tests.serving import command, swirbox


@pytest.fixture
def lab(tmp_path):
    """Ann's finger, Bob's finger, and Bob with an instrument made from Ann's."""
    with Store(tmp_path / "north", create=True) as store:
        catalogue.add(store, catalogue.NewSpecies(name="fakefinger/cheese", description="Gouda"))
        ann = tiny.person(store, "S001", site="north", plan={"fingers": [2, 3, 4]})
        pai = tiny.instrument(store, "P001", "fakefinger/cheese", donor_id=ann.subject_id)
        bob = tiny.person(store, "S002", plan={"pai_ids": [pai.id]})
        shots = [tiny.capture(store, ann), tiny.capture(store, bob, origin="simulated")]
        shots.append(tiny.capture(store, bob, pai))
        yield SimpleNamespace(store=store, ann=ann, bob=bob, pai=pai, shots=shots)


@pytest.fixture
def south(tmp_path):
    with Store(tmp_path / "south", create=True) as store:
        yield store


def export(store, name="out", track=untracked, **which):
    folder = store.root.with_name(name)
    row = exports.begin(store, exports.preview(store, Selection(**which)), folder, "me")
    jobs.run(store, row, partial(exports.write, store, row, Selection(**which)), track)
    return folder


def take(store, folder, prefix=""):
    return take_in(store, untracked, ExportFolder(folder), prefix)


def contents(store):
    with store.reading() as db:
        rows = {
            table.__tablename__: sorted(
                (row._asdict() for row in db.execute(select(*exportformat.columns(table)))),
                key=repr,
            )
            for table in exportformat.TABLES
        }
    return rows | {"files": sorted(path.name for path in store.root.rglob("*.h5"))}


def resign(folder):
    names = [line.split()[1] for line in (folder / "SHA256SUMS").read_text().splitlines()]
    lines = (f"{hashlib.sha256((folder / n).read_bytes()).hexdigest()}  {n}\n" for n in names)
    (folder / "SHA256SUMS").write_text("".join(lines))


def test_a_backup_restores_everything(lab, tmp_path, need):
    need("sha256sum")
    tiny.person(lab.store, "S003")  # enrolled, and yet to come
    tiny.instrument(lab.store, "P002")
    tiny.capture(lab.store, lab.bob, quality=["moved"], light_levels={"swir_1200": 0.98})
    sessions.skip(lab.store, lab.ann.id, None)
    correct(lab.store, lab.shots[0].id, Correction(finger=3, excluded=True, reason="slip"), "eve")
    model = Models(lab.store).install(DEFAULT_MODEL.read_bytes())
    command("export", tmp_path / "backup", "--data-dir", lab.store.root)
    subprocess.run(
        ["sha256sum", "--quiet", "-c", "SHA256SUMS"], cwd=tmp_path / "backup", check=True
    )
    for path in tmp_path / "backup", *(tmp_path / "backup").rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    before = contents(lab.store)
    assert all(rows for name, rows in before.items() if name != "erasures")
    shutil.rmtree(lab.store.root)

    command("import", tmp_path / "backup", "--data-dir", tmp_path / "new")
    for row in before["captures"]:
        row["origin"] = "imported"
    with Store(tmp_path / "new") as restored:
        assert contents(restored) == before
        assert not verify(restored).problems
        assert [(m.version, m.role) for m in Models(restored).listing()] == [
            (model.version, "idle")
        ]


def test_importing_twice_or_into_the_source_changes_nothing(lab, south):
    folder = export(lab.store)
    assert take(south, folder).added["captures"] == 3
    for store in south, lab.store:
        before = contents(store)
        assert not any(vars(take(store, folder)).values())
        assert contents(store) == before


def test_a_selection_carries_what_it_refers_to_and_nobody_else(lab, south):
    tiny.capture(lab.store, tiny.person(lab.store, "S003"))
    take(south, export(lab.store, label="attack"))
    found = contents(south)
    assert {row["code"] for row in found["subjects"]} == {"S001", "S002"}  # donor and presenter
    assert [row["id"] for row in found["captures"]] == [lab.shots[2].id]
    assert [len(found[name]) for name in ("sessions", "species", "pais", "steps")] == [1] * 4


def test_kiosk_captures_never_leave(lab):
    kiosk = tiny.capture(lab.store, kiosk=True)
    assert kiosk.id not in {row["id"] for row in ExportFolder(export(lab.store)).rows(Capture)}
    with pytest.raises(Refusal, match="no capture"):
        export(lab.store, "other", kiosk=True)


def test_a_clashing_code_is_refused_until_it_is_given_a_prefix(lab, south):
    tiny.person(south, "s001")
    subjects.change(lab.store, lab.bob.subject_id, subjects.SubjectChanges(code="Ö01"), "me")
    tiny.person(south, "ö01")
    tiny.instrument(south, "P001")
    folder, before = export(lab.store), contents(south)
    with pytest.raises(Conflict, match="S001, Ö01, P001"):
        take(south, folder)
    assert contents(south) == before
    assert take(south, folder, "N-").renamed == {c: f"N-{c}" for c in ("S001", "Ö01", "P001")}
    assert {row["code"] for row in contents(south)["subjects"]} == {
        "s001",
        "ö01",
        "N-S001",
        "N-Ö01",
    }
    assert not take(south, folder).added


def test_an_old_export_does_not_bring_back_an_erased_subject(lab, south):
    old = export(lab.store, "old")
    erasure.erase(lab.store, lab.ann.subject_id, "me")
    take(south, export(lab.store, "new"))  # a restored store remembers the erasure too
    for store in lab.store, south:
        before = contents(store)
        report = take(store, old)
        assert (report.left_out["subjects"], report.left_out["captures"]) == (1, 2)
        assert [o.capture.id for o in replay.exported(store, old, None)] == [lab.shots[1].id]
        assert contents(store) == before


def test_an_erased_code_is_known_only_with_a_key_that_a_backup_has_and_no_partner(lab, south):
    tiny.capture(south, here := tiny.person(south, "S002"))
    marks = [
        erasure.erase(store, session.subject_id, "me").code_marks
        for store, session in [(south, here), (lab.store, lab.bob)]
    ]
    assert marks[0] != marks[1]
    (key,) = lab.store.files.erasure_keys()
    erasure.erase(lab.store, tiny.person(lab.store, "S003").subject_id, "me")
    assert key not in b"".join(exports.archive(export(lab.store, "shared", share=True)))
    take(south, export(lab.store))
    for code in "s002", "S003":
        with pytest.raises(Conflict, match="was erased"):
            tiny.person(south, code)


def test_the_other_site_learns_whom_to_erase(lab, south):
    take(south, export(lab.store, "old"))
    erasure.erase(lab.store, lab.ann.subject_id, "me")
    selection = export(lab.store, "new", label="bona_fide")
    assert take(south, selection).to_erase == ["S001"]
    assert str(lab.store.root.parent) not in (selection / "tables/erasures.jsonl").read_text()
    assert exports.preview(south, Selection(share=True)).withheld == {"erased_elsewhere": 2}


def test_a_deleted_capture_stays_away_and_its_exports_are_named(lab, south):
    take(south, old := export(lab.store, "old"))
    export(lab.store, "other", label="attack")
    going = lab.shots[0].id
    receipt = erasure.erase_capture(lab.store, going, "me")
    assert [held["path"] for held in receipt.report["exports"]] == [str(old)]
    assert (receipt.report["captures"], receipt.report["sessions"]) == (1, 0)
    assert take(lab.store, old).left_out == {"captures": 1, "scores": 1}
    assert contents(lab.store)["files"] == sorted(f"{shot.id}.h5" for shot in lab.shots[1:])
    assert take(south, export(lab.store, "new")).to_delete == [going]


def test_an_erasure_names_the_exports_that_hold_a_subject_with_no_capture(lab):
    waiting = tiny.person(lab.store, "S003").subject_id
    backup = export(lab.store, "backup")
    export(lab.store, "selection", share=True)
    erasure.erase(lab.store, waiting, "me")
    with lab.store.reading() as db:
        assert db.scalars(select(Export.path).filter_by(holds_erased=True)).all() == [str(backup)]


@pytest.mark.parametrize(
    ("terms", "reason", "in_backup"),
    [
        ({"consent_may_share": False}, "not_to_be_shared", 3),
        ({"consent_expires_on": date(2021, 1, 1)}, "consent_expired", 1),
    ],
)
def test_exports_keep_to_the_terms_of_consent(lab, south, terms, reason, in_backup):
    earlier = ExportFolder(export(lab.store, "earlier", share=True)).manifest.id
    exports.require_consent(lab.store, earlier)
    with lab.store.writing() as db:
        db.execute(update(Subject).filter_by(id=lab.ann.subject_id).values(terms))
    with pytest.raises(Conflict, match="no longer covers"):
        exports.require_consent(lab.store, earlier)
    said = exports.preview(lab.store, Selection(finger=2))
    assert (said.captures, said.subjects, said.pais, said.withheld) == (1, 1, 0, {reason: 2})
    assert said.size_bytes == lab.shots[1].size_bytes
    shared = export(lab.store, "shared", finger=2)
    text = "".join(path.read_text() for path in shared.glob("tables/*"))
    assert not any(key in text for key in (lab.ann.subject_id, lab.ann.id, lab.pai.id))
    assert take(south, shared).added["captures"] == 1
    take(south, export(lab.store, "backup"))
    assert len(contents(south)["files"]) == in_backup


def test_a_backup_and_its_restore_count_the_subjects_whose_consent_expired(lab, tmp_path):
    ids = lab.ann.subject_id, tiny.person(lab.store, "S003").subject_id
    with lab.store.writing() as db:
        expired = update(Subject).values(consent_expires_on=date(2021, 1, 1))
        db.execute(expired.where(Subject.id.in_(ids)))
    for more in ["--dry-run"], []:
        said = command("export", tmp_path / "out", "--data-dir", lab.store.root, *more).stdout
        assert "Left out: 2 capture(s) whose consent has expired." in said
        assert "Left out: 2 subject(s) whose consent has expired. A restore will lack" in said
    said = command("import", tmp_path / "out", "--data-dir", tmp_path / "new").stdout
    assert "as their consent had expired: 2" in said


@pytest.mark.parametrize("share", [False, True])
def test_no_export_holds_the_signing_key_or_a_token(lab, share):
    (key,) = json.loads(Signer(lab.store.root, "hardware").path.read_text())["keys"]
    token, _ = tokens.create(lab.store, "admin", "me")
    folder = export(lab.store, share=share)
    files = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    everything = b"".join([*files, *exports.archive(folder)])
    assert lab.ann.id.encode() in everything
    assert not any(secret.encode() in everything for secret in (key["d"], token.sha256))


def test_several_sessions_go_together_and_an_unknown_one_is_named(lab, tmp_path):
    tiny.capture(lab.store, tiny.person(lab.store, "S003"))
    both = "--session", lab.ann.id, "--session", lab.bob.id
    done = command("export", tmp_path / "out", *both, "--data-dir", lab.store.root)
    assert "takes 3 captures" in done.stderr
    assert [row["id"] for row in ExportFolder(tmp_path / "out").rows(Capture)] == [
        shot.id for shot in lab.shots
    ]
    with pytest.raises(Refusal, match="no session slip"):
        export(lab.store, "other", sessions=[lab.ann.id, "slip"])


def test_a_format_1_backup_restores_twin_codes_as_two_people_without_their_names(south, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "format1/export", tmp_path / "old")
    edited("subjects", '"S001"', '"ö02"')(folder, None)
    edited("subjects", '"smoker"', '"participant_name": "Ann", "smoker"')(folder, None)
    report = take(south, folder)
    assert (report.renamed, report.dropped_attributes) == ({"Ö02": "Ö02 (2)"}, ["participant_name"])
    people = {row["code"]: row for row in contents(south)["subjects"]}
    assert people["ö02"]["attributes"] == {"age_band": "30-39", "smoker": False}
    assert contents(south)["pais"][0]["donor_id"] == people["Ö02 (2)"]["id"]
    again = take(south, folder)
    assert not (again.added or again.conflicts or again.renamed)


def test_an_import_in_many_batches_follows_an_erasure_and_a_late_cancel(lab, south, monkeypatch):
    def meddling(items, stage):
        for number in items:
            if stage == "Adding" and number == 10:  # people and plans are in, and no capture
                erasure.erase(south, lab.ann.subject_id, "me")
                raise Conflict("cancelled", "too late")
            yield number

    monkeypatch.setattr(merge, "BATCH", 2)
    report = take_in(south, meddling, ExportFolder(export(lab.store)), "")
    assert (report.added["captures"], report.left_out["captures"]) == (1, 2)
    assert contents(south)["files"] == [f"{lab.shots[1].id}.h5"] and not verify(south).problems


def test_a_session_that_was_moved_to_another_subject_moves_at_the_other_site_too(lab, south):
    take(south, old := export(lab.store, "old"))
    right = tiny.person(lab.store, "S003").subject_id
    sessions.move(lab.store, lab.bob.id, sessions.Move(subject_id=right), "me")
    assert take(south, export(lab.store, "new")).corrected == 2
    take(south, old)
    assert erasure.erase(south, lab.bob.subject_id, "me").report["captures"] == 0
    assert erasure.erase(south, right, "me").report["captures"] == 2


def test_a_good_backup_repairs_captures_and_models(lab):
    model = Models(lab.store, load=False).install(DEFAULT_MODEL.read_bytes())
    good, path = export(lab.store, "good"), lab.store.files.model(model.version)
    path.write_bytes(path.read_bytes()[:-99])
    flip(None, lab.store.files.path(lab.shots[0].id))
    lab.store.files.path(lab.shots[1].id).unlink()
    assert len(verify(lab.store).problems) == 3
    worse = ExportFolder(export(lab.store, "worse"))
    assert (len(worse.manifest.damaged), worse.manifest.damaged_models) == (2, [model.version])
    assert not (worse.folder / "models").exists()
    assert take(lab.store, good).repaired == 3
    assert not verify(lab.store).problems


def test_corrections_travel_unless_both_sites_made_one(lab, south):
    old = export(lab.store, "old")
    take(south, old)
    first, second = (shot.id for shot in lab.shots[:2])
    for capture_id in first, second:
        correct(lab.store, capture_id, Correction(finger=7), "north")
    correct(south, second, Correction(finger=8), "south")
    report = take(south, export(lab.store, "new"))
    assert (report.corrected, report.conflicts) == (1, [second])
    take(south, old)
    found = contents(south)
    assert [r["finger"] for i in (first, second) for r in found["captures"] if r["id"] == i] == [
        7,
        8,
    ]
    assert sorted(row["who"] for row in found["changes"]) == ["north", "south"]


def flip(folder, file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


def link(folder, file):
    file.symlink_to(file.rename(folder.with_name("elsewhere")))


def listed(name):
    def spoil(folder, file):
        with (folder / "SHA256SUMS").open("a") as sums:
            sums.write(f"{'0' * 64}  {name}\n")

    return spoil


def edited(table, old, new):
    def spoil(folder, file):
        path = folder / "tables" / f"{table}.jsonl"
        path.write_text(path.read_text().replace(old, new))
        resign(folder)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (flip, "does not match its checksum"),
        (lambda folder, _: flip(folder, folder / "tables/subjects.jsonl"), "does not match"),
        (lambda _, file: file.unlink(), "is missing"),
        (lambda folder, _: (folder / "SHA256SUMS").unlink(), "interrupted"),
        (link, "is a link"),
        (lambda folder, _: link(folder, folder / "captures"), "is a link"),
        (listed("../outside.h5"), "SHA256SUMS:14"),
        (listed("/outside.h5"), "SHA256SUMS:14"),
        (edited("captures", '{"id": "', '{"id": "../'), "captures.jsonl:1: id"),
        (edited("captures", '"attack"', '"maybe"'), "label"),
        (edited("captures", '"simulated": true', '"simulated": false'), "is not the capture"),
        (edited("sessions", '"subject_id": "', '"subject_id": "0'), "do not agree"),
        (edited("captures", '"size_bytes": ', f'"size_bytes": {10**30}'), "1: size_bytes"),
        (edited("captures", '"size_bytes": ', '"size_bytes": 1'), "is not the capture"),
        (edited("steps", '"number": 2', '"number": 1'), "is there twice"),
    ],
)
def test_a_bad_export_is_refused_whole(lab, south, spoil, cause):
    folder, before = export(lab.store), contents(south)
    spoil(folder, folder / exportfolder.capture_name(lab.shots[2].id))
    with pytest.raises(BadExport, match=cause):
        take(south, folder)
    assert contents(south) == before


def test_an_export_is_not_whole_until_it_ends_and_leaves_nothing_if_it_fails(lab, tmp_path):
    def interrupted(items, _):
        yield from items[:2]
        with pytest.raises(BadExport, match="interrupted"):  # as a kill would leave it
            dataset.examples(tmp_path / "out")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export(lab.store, track=interrupted)
    assert not list((tmp_path / "out").iterdir())
    with lab.store.reading() as db:
        assert db.scalar(select(Export.state)) == "failed"


def test_an_erasure_in_the_middle_undoes_the_export(lab, tmp_path):
    def erasing(items, stage):
        yield from items
        if stage == "Exporting":
            erasure.erase(lab.store, lab.ann.subject_id, "me")

    with pytest.raises(Conflict, match="erased"):
        export(lab.store, track=erasing)
    assert not list((tmp_path / "out").iterdir())


def test_a_damaged_capture_is_named_and_the_rest_are_backed_up(lab, south, tmp_path):
    older = export(lab.store, "older")
    flip(None, lab.store.files.path(lab.shots[0].id))
    done = swirbox("export", tmp_path / "out", "--data-dir", lab.store.root, "--json", check=False)
    assert (done.returncode, json.loads(done.stdout)["damaged"]) == (1, [lab.shots[0].id])
    take(south, tmp_path / "out")
    assert len(contents(south)["files"]) == 2 and not verify(south).problems
    take(south, older)
    assert len(contents(south)["files"]) == 3 and not verify(south).problems


def test_an_export_spares_the_data_directory_and_what_is_in_its_way(lab):
    for folder, why in (lab.store.root / "out", "inside"), (lab.store.root.parent, "not empty"):
        with pytest.raises(Refusal, match=why):
            exports.begin(lab.store, exports.preview(lab.store, Selection()), folder, "me")


def test_a_store_and_its_export_are_the_same_data_set(lab):
    tiny.capture(lab.store)
    correct(lab.store, tiny.capture(lab.store, lab.ann).id, Correction(excluded=True), "me")
    here, there = (dataset.examples(path) for path in (lab.store.root, export(lab.store)))
    for found in here, there:
        assert [(e.id, e.origin, e.subject) for e in found] == [
            (lab.shots[0].id, "hardware", lab.ann.subject_id),
            (lab.shots[1].id, "simulated", lab.bob.subject_id),
            (lab.shots[2].id, "hardware", lab.ann.subject_id),  # the donor's print
        ]
    assert np.array_equal(here[2].load().read("visible"), there[2].load().read("visible"))


def test_a_presenter_is_tied_to_donors_only_while_a_split_stays_possible(lab):
    for number in range(8):
        donor = tiny.person(lab.store, f"D{number}")
        tiny.capture(lab.store, donor)
        pai = tiny.instrument(lab.store, f"Q{number}", donor_id=donor.subject_id)
        tiny.capture(lab.store, lab.bob, pai)
    found = dataset.examples(lab.store.root)
    assert all(a.subject == b.subject for a, b in zip(found[3::2], found[4::2], strict=True))
    with lab.store.reading() as db:
        assert len({e.subject for e in found}) == len(db.scalars(select(Subject)).all()) - 1


def test_a_model_knows_its_captures_again_after_a_restore(lab, south):
    shipped = Detector.from_bytes(DEFAULT_MODEL.read_bytes())
    seen = marks(audit(dataset.examples(lab.store.root)).examples)
    fitted = Detector(shipped.card, shipped.model.weights, seen)
    Models(lab.store).install(fitted.to_bytes())
    take(south, export(lab.store))
    assert len(fitted.fitted_on(audit(dataset.examples(south.root)).examples)) == 3
    [held] = erasure.preview(south, lab.ann.subject_id).models
    assert (held.id, held.captures) == (fitted.version, 2)
    erasure.erase(south, lab.ann.subject_id, "me")
    later = ExportFolder(export(south, "later"))
    assert (
        later.manifest.withheld_models == [fitted.version]
        and not (later.folder / "models").exists()
    )
