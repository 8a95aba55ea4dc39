"""An operator's day: subjects, instruments, sessions, labels and corrections."""

import shutil
import uuid

import pytest

from acquisition.collection import plans
from acquisition.storage.store import Store
from tests.acquisition.tiny import CONSENT

PLAYDOH, SILICONE = "fakefinger/playdoh", "overlay_transparent/silicone"


def create(served, path, **body):
    answer = served.operator.post(path, json=body)
    assert answer.status_code == 201, answer.text
    return answer.json()["id"]


def subject(served, **more):
    return create(served, "/subjects", **{"code": uuid.uuid4().hex, "consent": CONSENT} | more)


def pai(served, **more):
    return create(served, "/pais", **{"code": uuid.uuid4().hex, "species": PLAYDOH} | more)


def session(served, **more):
    return create(served, "/sessions", subject_id=subject(served), **more)


def quick(served, **labels):
    return served.capture(sequence="no_laser", **labels)


def refusal(answer):
    return answer.status_code, answer.json().get("code")


def test_the_least_bodies_give_a_labelled_capture(served):
    who = create(served, "/subjects", code="S001", consent=CONSENT)
    what = create(served, "/pais", code="P001", species=SILICONE)
    sitting = create(served, "/sessions", subject_id=who)
    taken = quick(served, session_id=sitting, label="attack", pai_id=what, condition="moist")
    assert served.operator.get(f"/captures/{taken['id']}").json().items() <= taken.items()
    assert (taken["subject_code"], taken["pai_code"]) == ("S001", "P001")
    assert (taken["subject_id"], taken["species"], taken["condition"]) == (who, SILICONE, "moist")
    assert served.operator.get(f"/pais/{what}").json()["uses"] == 1
    assert served.operator.get(f"/sessions/{sitting}").json()["operator"].startswith("operator")
    assert quick(served, session_id=sitting)["label"] is None


def test_labels_that_cannot_be_true_are_refused_before_the_box_is_touched(served):
    sitting, what = session(served), pai(served)
    unasked = create(served, "/sessions", subject_id=subject(served, consent=None))
    donor = subject(served)
    orphan = pai(served, donor_id=donor)
    served.operator.patch(f"/subjects/{donor}", json={"consent": None}).raise_for_status()
    ended = session(served)
    served.operator.post(f"/sessions/{ended}/end").raise_for_status()
    lapsed = subject(served, consent=CONSENT | {"expires_on": "2021-01-01"})
    lapsed = create(served, "/sessions", subject_id=lapsed)
    served.present("none")
    for session_id, label, pai_id, expected in [
        (sitting, "bona_fide", what, (422, "contradiction")),
        (sitting, None, what, (422, "label_needed")),
        (sitting, "attack", None, (422, "pai_needed")),
        (None, "bona_fide", None, (422, "no_consent")),
        (unasked, "bona_fide", None, (422, "no_consent")),
        (sitting, "attack", orphan, (422, "no_consent")),
        (lapsed, "bona_fide", None, (422, "consent_expired")),
        (ended, "bona_fide", None, (409, "session_ended")),
        ("nobody", "bona_fide", None, (404, "not_found")),
    ]:
        body = {"session_id": session_id, "label": label, "pai_id": pai_id, "timeout_s": 0}
        assert refusal(served.operator.post("/capture", json=body)) == expected
    assert served.kiosk.post("/capture", json={"session_id": sitting}).status_code == 403


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/subjects", {"code": " "}, "code"),
        ("/subjects", {"code": "X", "attributes": {"surname": "x"}}, "identify"),
        ("/subjects", {"code": "X", "attributes": {"Participant name": "x"}}, "identify"),
        ("/subjects", {"code": "X", "attributes": {"Skin type": "II"}}, "as skin_type"),
        ("/subjects", {"code": "X", "consent": CONSENT | {"given_on": "2999-01-01"}}, "future"),
        ("/subjects", {"code": "X", "consent": CONSENT | {"expires_on": "2019-01-01"}}, "before"),
        ("/subjects", {"code": "\u200b"}, "can be seen"),
        ("/pais", {"code": "X", "species": "fakefinger/playdo"}, PLAYDOH),
        ("/sessions", {"subject_id": "x", "plan": {"rounds": 2}}, "needs fingers"),
        ("/species", {"name": "Jelly"}, "name"),
    ],
)
def test_a_bad_record_names_its_cause(served, path, body, cause):
    answer = served.operator.post(path, json=body)
    assert answer.status_code == 422 and cause in answer.json()["detail"]


def test_codes_that_read_the_same_are_one_code(served):
    first, other = subject(served, code="\u00d6b-1"), subject(served)
    for twin in "\u00f6B-1", "O\u0308b\u200b-1":
        assert refusal(served.operator.post("/subjects", json={"code": twin})) == (
            409,
            "code_taken",
        )
        renamed = served.operator.patch(f"/subjects/{other}", json={"code": twin})
        assert refusal(renamed) == (409, "code_taken")
        for query in {"code": twin}, {"search": twin[:-2]}:
            (found,) = served.operator.get("/subjects", params=query).json()["items"]
            assert found["id"] == first


def test_correcting_a_consent_s_form_lifts_none_of_its_limits(served):
    limits = {"expires_on": "2999-01-01", "may_share": False}
    url = f"/subjects/{subject(served, consent=CONSENT | limits)}"
    changed = served.operator.patch(url, json={"consent": CONSENT | {"form": "v2"}}).json()
    assert changed["consent"] == CONSENT | limits | {"form": "v2", "expired": False}
    for terms, cause in ({"expires_on": "2019-01-01"}, "before"), ({"form": None}, "form"):
        assert cause in served.operator.patch(url, json={"consent": terms}).json()["detail"]
    assert served.operator.get(url).json() == changed


def test_a_lab_adds_a_species(served):
    create(served, "/species", name="fakefinger/marzipan")
    pai(served, code="M1", species="fakefinger/marzipan", variation="pink", recipe="Knead.\nPress.")
    (found,) = served.operator.get("/pais?species=fakefinger/marzipan").json()["items"]
    assert (found["code"], found["variation"], found["recipe"]) == ("M1", "pink", "Knead.\nPress.")
    assert served.operator.post("/species", json={"name": PLAYDOH}).status_code == 409


def test_a_decision_against_the_label_is_flagged(served):
    sitting, what = session(served), pai(served)
    wrong = served.capture(session_id=sitting, label="attack", pai_id=what)
    assert (wrong["decision"], wrong["contradicts"]) == ("bona_fide", True)
    url = f"/captures/{wrong['id']}"
    assert served.operator.patch(url, json={"reviewed": True}).json()["reviewed"]
    right = {"label": "bona_fide", "pai_id": None}
    relabelled = served.operator.patch(url, json=right).json()
    assert not (relabelled["contradicts"] or relabelled["reviewed"])


def test_a_correction_is_checked_and_leaves_a_trail(served):
    sitting, what = session(served, site="A"), pai(served)
    taken = quick(served, session_id=sitting, label="bona_fide", finger=2)
    url = f"/captures/{taken['id']}"

    def patch(**body):
        return served.operator.patch(url, json=body)

    assert refusal(patch(pai_id=what)) == (422, "contradiction")
    assert refusal(patch(session_id=None, label=None)) == (422, "session_needed")
    assert patch(decision="attack").status_code == 422
    assert patch(label="attack", pai_id=what, reason="wore it").json()["finger"] == 2
    served.admin.patch(f"/pais/{what}", json={"species": SILICONE}).raise_for_status()
    assert patch(excluded=True).json()["species"] == SILICONE
    stale = patch(label=None, pai_id=None, was={"label": "bona_fide"})
    assert refusal(stale) == (409, "changed_meanwhile")
    patch(finger=2, was={"finger": 2}, reason="looked again").raise_for_status()
    trail = served.operator.get(f"{url}/changes").json()["items"]
    assert [(c["who"].split()[0], c["field"], c["before"], c["after"]) for c in trail] == [
        ("operator", "label", "bona_fide", "attack"),
        ("operator", "pai_id", None, what),
        ("operator", "species", None, PLAYDOH),
        ("simulator", "species", PLAYDOH, SILICONE),
        ("operator", "excluded", "false", "true"),
        ("operator", "note", None, None),
    ]
    assert [change["number"] for change in trail] == [1, 1, 1, 2, 3, 4]
    assert (trail[0]["reason"], trail[-1]["reason"]) == ("wore it", "looked again")
    assert trail[1]["after_code"] == served.operator.get(f"/pais/{what}").json()["code"]

    create(served, "/sessions", subject_id=taken["subject_id"], site="A")
    assert patch(subject_id=taken["subject_id"]).json()["session_id"] == sitting
    moved = patch(session_id=session(served, site="B")).json()
    assert (moved["site"], moved["excluded"], moved["sha256"]) == ("B", True, taken["sha256"])
    withdrawn = served.operator.patch(f"/subjects/{moved['subject_id']}", json={"consent": None})
    assert refusal(withdrawn) == (409, "has_captures")


def test_a_damaged_or_swapped_file_is_not_served_and_a_test_capture_can_be_deleted(served):
    ids = [quick(served)["id"] for _ in range(2)]
    url, (own, other) = f"/captures/{ids[0]}", (next(served.data_dir.rglob(f"{i}.h5")) for i in ids)
    spoilt = bytearray(own.read_bytes())
    spoilt[-1000] ^= 1
    for content in spoilt, other.read_bytes():
        own.unlink()
        own.write_bytes(content)
        for end in "/file", "/channels/visible.png":
            assert refusal(served.operator.get(url + end)) == (409, "damaged")
    assert served.operator.delete(url).status_code == 403
    assert served.admin.delete(url).json()["report"]["captures"] == 1
    assert served.admin.get(url).status_code == 404 and not own.exists() and other.exists()


@pytest.mark.parametrize("path", ["/subjects", "/pais", "/sessions"])
def test_pages_hold_every_record_once(served, path):
    for _ in range(3):
        session(served), pai(served)
    items, query = [], {"limit": 2}
    while query.get("after", True):
        page = served.operator.get(path, params=query).json()
        items += page["items"]
        query["after"] = page["next"]
    assert len(items) >= 3 and items == served.operator.get(f"{path}?limit=500").json()["items"]


def states(view):
    return " ".join(step["state"] for step in view["steps"])


def test_a_plan_is_followed_through_a_retake_a_skip_and_a_power_cut(served, tmp_path):
    what = pai(served)
    url = f"/sessions/{session(served, plan={'fingers': [2, 7], 'pai_ids': [what]})}"
    first = served.operator.get(url).json()["next"]
    assert (first["step"], first["capture"]["finger"]) == (1, 2)
    spoilt = quick(served, **first["capture"])
    for _ in range(2):
        assert served.operator.post(f"{url}/retake").json()["next"] == first
    assert served.operator.get(f"/captures/{spoilt['id']}").json()["excluded"]
    quick(served, **first["capture"])
    repeated = served.operator.post("/capture", json=first["capture"] | {"step": first["step"]})
    assert refusal(repeated) == (409, "step_done")
    for action, expected in ("skip", "done to_do skipped"), ("unskip", "done to_do to_do"):
        for _ in range(2):  # a double click
            assert (
                states(served.operator.post(f"{url}/{action}", json={"step": 3}).json()) == expected
            )
    before = served.operator.post(f"{url}/skip").json()
    assert (before["captures"], before["steps_planned"], before["steps_left"]) == (1, 3, 1)
    assert states(before) == "done skipped to_do"

    for file in served.data_dir.glob("swirbox.db*"):  # as a power cut leaves them
        shutil.copy(file, tmp_path)
    with Store(tmp_path) as store, store.reading() as db:
        assert list(map(vars, plans.progress(db, before["id"]))) == before["steps"]

    open_ = served.operator.get("/sessions?ended=false").json()["items"][0]
    assert served.operator.get(f"/sessions/{open_['id']}").json() == before
    assert quick(served, **before["next"]["capture"])["pai_id"] == what
    assert served.operator.get(url).json()["next"] is None
    assert refusal(served.operator.post(f"{url}/skip")) == (409, "nothing_to_skip")
    again = served.operator.post(f"{url}/retake", json={"step": 2}).json()
    assert (states(again), again["next"]["step"]) == ("done to_do done", 2)
    assert served.operator.post(f"{url}/end").json()["next"] is None
    assert refusal(served.operator.post(f"{url}/retake")) == (409, "session_ended")
