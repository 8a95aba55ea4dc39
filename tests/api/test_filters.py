"""Finding and counting captures, and the lists, over HTTP."""

import pytest

from acquisition.collection.captures import Filter
from acquisition.storage.store import Store
from tests.acquisition import tiny
from tests.serving import Served


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    """Five captures, a to e, on a station that keeps no kiosk frames."""
    folder = tmp_path_factory.mktemp("filters")
    with Store(folder / "data", create=True) as store:
        north, south = tiny.person(store, "N", site="north"), tiny.person(store, "S", site="south")
        doh, glue = tiny.instrument(store, "D"), tiny.instrument(store, "G", "overlay_semi/glue")
        rows = [
            tiny.capture(store, north),
            tiny.capture(store, north, doh, quality=["moved", "blurred"], decision="undecided"),
            tiny.capture(store, south, glue, origin="simulated"),
            tiny.capture(store, south, decision="attack", excluded=True),
            tiny.capture(store),
            tiny.capture(store, origin="replay"),
        ]
    (folder / "station.toml").write_text("simulate = true\nkiosk_retention_hours = 0\n")
    with Served(folder / "data", "--config", folder / "station.toml") as served:
        edit = {"finger": 0, "condition": "inked", "reviewed": True}
        served.operator.patch(f"/captures/{rows[0].id}", json=edit)
        served.rows = rows
        yield served.ready()


def test_each_filter_finds_its_captures(station):
    _, b, c, *_ = station.rows
    names = {row.id: name for row, name in zip(station.rows, "abcder", strict=True)}
    expected = {
        "id": {b.id[:8].upper(): "b", c.id: "c", "%%%%": ""},
        "reviewed": {True: "a", False: "edcb"},
        "subject_id": {b.subject_id: "ba", "nobody": ""},
        "session_id": {c.session_id: "dc"},
        "pai_id": {b.pai_id: "b"},
        "site": {"south": "dc"},
        "finger": {0: "a", 2: "dcb"},
        "condition": {"inked": "a"},
        "label": {"attack": "cb", "bona_fide": "da", "none": "e", "any": "dcba"},
        "species": {"overlay_semi/glue": "c"},
        "group": {"fakefinger": "b", "fake": "", "%": ""},
        "decision": {"undecided": "b"},
        "contradicts": {True: "dc", False: "eba"},
        "quality": {"good": "edca", "bad": "b", "blurred": "b", "saturated": ""},
        "excluded": {True: "d", False: "ecba"},
        "kiosk": {False: "edcba"},
        "origin": {"simulated": "c", "replay": "r"},
        "since": {c.created_at.isoformat(): "edc"},
        "until": {c.created_at.replace(tzinfo=None).isoformat(): "ba", "2001-01-01": ""},
    }

    def finds(**query):
        items = station.operator.get("/captures", params=query).json()["items"]
        return "".join(names.get(item["id"], "") for item in items)

    assert expected.keys() == Filter.model_fields.keys()
    assert expected == {
        name: {value: finds(**{name: value}) for value in values}
        for name, values in expected.items()
    }
    page = station.operator.get("/captures?label=any&excluded=false&limit=2").json()
    assert finds(label="any", after=page["next"]) == "a"
    assert station.operator.get("/captures?lable=attack").status_code == 422


def test_counts_leave_out_the_excluded_and_the_replayed(station):
    assert station.operator.get("/captures/counts?kiosk=false").json() == {
        "total": 4,
        "simulated": 1,
        "by_label": {"bona_fide": 1, "attack": 2, "none": 1},
        "by_species": {"fakefinger/playdoh": 1, "overlay_semi/glue": 1},
        "by_group": {"fakefinger": 1, "overlay_semi": 1},
        "by_finger": {"0": 1, "2": 2},
        "by_site": {"north": 2, "south": 1},
    }
    assert station.operator.get("/captures/counts?excluded=true").json()["total"] == 1


def test_with_no_retention_a_kiosk_gets_a_decision_and_no_frame_is_kept(station):
    before = set(station.data_dir.rglob("*.h5"))
    taken = station.kiosk.post("/capture").json()
    assert taken["decision"] == "bona_fide"
    assert set(station.data_dir.rglob("*.h5")) == before
    (listed,) = station.operator.get("/captures?kiosk=true").json()["items"]
    assert (listed["id"], listed["sha256"]) == (taken["id"], None)
    assert "not kept" in station.operator.get(f"/captures/{taken['id']}/file").json()["detail"]


def test_a_list_s_bad_rows_come_back_one_by_one(station):
    saved = "code;consent_form;consent_given_on\nL1;v1;01.02.2024\n"
    refused = station.operator.post("/subjects.csv", content=saved)
    assert refused.headers["content-type"] == "application/problem+json"
    assert (refused.status_code, refused.json()["errors"][0]["line"]) == (422, 2)
    for headers in {}, {"Content-Type": "text/csv"}:
        form = station.operator.post("/subjects.csv", files={"file": saved}, headers=headers)
        assert form.status_code == 415
    preview = station.operator.post("/subjects.csv?dates=dmy&preview=true", content=saved)
    assert (preview.status_code, preview.json()["preview"][0]["code"]) == (200, "L1")
    assert station.operator.post("/subjects.csv?dates=dmy", content=saved).json()["added"] == 1
    assert "L1,v1,2024-02-01" in station.operator.get("/subjects.csv").text
    saved = station.operator.get("/pais.csv").content
    assert station.operator.post("/pais.csv", content=saved).json() == {"added": 0, "unchanged": 2}
