import subprocess
import sys
from datetime import date

import numpy as np
import pytest

from acquisition.dataset import examples, open_examples
from acquisition.storage.store import Store
from acquisition.storage.tables import Subject
from pad.data.splits import crossings
from pad.modelfile import Card, ModelFile
from pad.training import train
from tests.acquisition import tiny
from tests.pad.conftest import pad_command, toy_kinds, toy_site  # noqa: F401


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Bob wears an instrument made from Ann's finger. Cy's consent has expired."""
    with Store(tmp_path_factory.mktemp("lab"), create=True) as store:
        ann, bob, cy = (
            tiny.person(store, code, site=site)
            for code, site in [("Ö01", "Oslo, NO"), ("B02", "Bern"), ("C03", "Bern")]
        )
        wax = tiny.instrument(store, "WAX-1", "fakefinger/wax", donor_id=ann.subject_id)
        ids = {
            "ann": tiny.capture(store, ann).id,
            "bob": tiny.capture(store, bob).id,
            "wax": tiny.capture(store, bob, wax).id,
            "moved": tiny.capture(store, bob, quality=["moved"]).id,
            "cy": tiny.capture(store, cy).id,
            "unlabelled": tiny.capture(store).id,
        }
        with store.writing() as db:
            db.get(Subject, ann.subject_id).attributes = {"Age": 9}
            db.get(Subject, bob.subject_id).attributes = {"Age": 61}
            db.get(Subject, cy.subject_id).consent_expires_on = date(2021, 1, 1)
        store.ids, store.bob = ids, bob
        yield store


def test_a_store_gives_its_usable_captures_with_what_is_known_of_them(lab):
    said = []
    ann, bob, wax = examples(lab.root, say=said.append)
    assert (wax.id, wax.species, wax.origin) == (lab.ids["wax"], "fakefinger/wax", "hardware")
    assert (wax.finger, wax.session, wax.site) == (2, lab.bob.id, "Bern")
    assert (wax.instrument, wax.attributes) == ("WAX-1", {"Age": 61})
    assert (wax.subject, wax.presenter, bob.presenter) == (ann.subject, bob.subject, None)
    assert wax.load().read("swir_1200").shape == (1, 20, 60)
    assert said == [
        f"Left out 1 capture(s) that failed a quality check (moved): {lab.ids['moved']}.",
        f"Left out 1 capture(s) whose subject's or donor's consent has expired: {lab.ids['cy']}.",
    ]
    assert "1 attack(s)" in crossings({"training": [ann, wax], "test": [bob]})[0]
    assert not crossings({"training": [ann, wax, bob], "test": []})


@pytest.mark.parametrize(
    ("where", "chosen"),
    [
        (["site=Oslo, NO"], "ann"),
        (["Site = bern", "label=bona_fide"], "bob"),
        (["subject=ö01"], "ann wax"),
        (["subject!=Ö01,c03"], "bob"),
        (["subject!=B02"], "ann"),
        (["age>=10"], "bob wax"),
        (["species=fakefinger/*"], "wax"),
        (["instrument!=wax-1", "finger=2", "date>2020-01-01", "sequence=no_laser"], "ann bob"),
    ],
)
def test_where_chooses_examples(lab, where, chosen):
    assert [e.id for e in open_examples(lab.root, where=where)] == [
        lab.ids[n] for n in chosen.split()
    ]


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        (["subject!=B2"], "no example has the subject 'b2'. Did you mean b02"),
        (["sight=Bern"], "no example has a sight; they have age, .*site"),
        (["site"], "write --where as"),
        (["date<2999-3-1"], "write the date in full"),
        (["age<6o"], "age is a number"),
        (["site=Bern", "age<10"], "no example has site=Bern and age<10"),
    ],
)
def test_a_slip_in_where_is_named(lab, where, cause):
    with pytest.raises(ValueError, match=cause):
        open_examples(lab.root, where=where)


def test_reading_needs_no_write_lock_and_none_of_the_users_own_modules(lab, tmp_path):
    for name in "api.py", "migrations.py":
        (tmp_path / name).write_text("raise SystemExit('the wrong module')")
    code = (
        "import sys; from acquisition.dataset import examples; from pad.training import train; "
        "print(len([e.load() for e in examples(sys.argv[1])]))"
    )
    with lab.writing() as db:
        db.get(Subject, lab.bob.subject_id)
        done = subprocess.run(
            [sys.executable, "-c", code, lab.root], cwd=tmp_path, capture_output=True
        )
    assert done.stdout == b"3\n", done.stderr
    assert b"failed a quality check" in done.stderr


@pytest.mark.parametrize("damage", ["cut", "swapped"])
def test_a_damaged_capture_is_named_in_training(tmp_path, toy_kinds, damage):  # noqa: F811
    with Store(tmp_path, create=True) as store:
        one, other = (store.files.path(tiny.capture(store, tiny.person(store, c)).id) for c in "AB")
    one.write_bytes(one.read_bytes()[:3000] if damage == "cut" else other.read_bytes())
    with pytest.raises(OSError, match=one.stem):
        train("usual", examples(tmp_path))


def test_simulated_captures_among_real_ones_are_used_only_if_asked_for(tmp_path):
    with Store(tmp_path, create=True) as store:
        for origin in "hardware", "simulated":
            tiny.capture(store, tiny.person(store, origin), origin=origin)
    said = []
    assert [e.origin for e in open_examples(tmp_path, say=said.append)] == ["hardware"]
    assert "Left out 1 simulated" in said[0]
    assert len(open_examples(tmp_path, where=["origin=*"])) == 2


def test_a_command_takes_a_stations_config(lab, tmp_path, toy_kinds, pad_command):  # noqa: F811
    (config := tmp_path / "station.toml").write_text(f'data_dir = "{lab.root}"')
    card = Card(kind="bright", settings={}, origins=[], threshold=0)
    ModelFile(card, {"offset": np.array(0.0)}).save(model := tmp_path / "bright.model")
    done = pad_command("score", model, "--config", config, "--out", tmp_path / "scores.csv")
    assert "Wrote 3 rows, 0 of them non-responses" in done.stdout


def test_arrays_are_found_by_their_channel_map_or_its_folder(tmp_path):
    np.save(tmp_path / "data.npy", np.ones((2, 1, 4, 4), np.float32))
    (tmp_path / "labels.csv").write_text("subject,species\na,bona_fide\nb,wax\n")
    (tmp_path / "arrays.toml").write_text("channels.visible.first = 0")
    for path in tmp_path, tmp_path / "arrays.toml":
        assert [example.species for example in open_examples(path)] == [None, "wax"]


def test_a_path_with_no_data_is_named(tmp_path):
    with pytest.raises(ValueError, match="nowhere is not a data directory"):
        open_examples(tmp_path / "nowhere")
