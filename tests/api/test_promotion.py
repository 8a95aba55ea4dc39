"""A candidate's way from installed to deciding: over HTTP, in the console and by command."""

import json
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from acquisition.scoring.models import Models
from acquisition.storage.store import Store
from api.cli import app
from pad.modelfile import Card, ModelFile, mark
from pad.sample import ChannelSetup
from tests.browsing import CHROMIUM, chromium, sign_in, visitor
from tests.pad.conftest import toy_kinds, toy_site  # noqa: F401
from tests.serving import Served, until

WAX = "fakefinger/wax"


def toy(kind="dry", threshold=0.0, seen=(), **card):
    card = {"settings": {}, "origins": ["simulated"]} | card
    weights = {"offset": np.array(0.0)}
    return ModelFile(
        Card(kind=kind, threshold=threshold, **card), weights, frozenset(map(mark, seen))
    )


def install(served, file):
    return served.admin.post("/models", content=file.to_bytes()).raise_for_status().json()["id"]


def assign(served, model, role):
    return served.admin.put(f"/models/{model}", json={"role": role})


def compared(served, model):
    return served.operator.get(f"/models/{model}/comparison").raise_for_status().json()


@pytest.fixture(scope="module")
def lab(tmp_path_factory, toy_site):  # noqa: F811
    """Three people's fingers and two wax ones. The deciding model accepts everything."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", f"{toy_site}:{Path(__file__).parents[2]}")
        with Served(tmp_path_factory.mktemp("data")) as served:
            served.ready()
            served.lenient = install(served, toy(threshold=-1e6))
            assign(served, served.lenient, "deciding").raise_for_status()  # on a made-up capture
            pai = served.operator.post("/pais", json={"code": "WAX", "species": WAX}).json()["id"]
            served.ids = []
            for number, kind in enumerate(["bona_fide"] * 3 + [WAX] * 2):
                person = {"code": f"P{number}", "consent": {"form": "v1", "given_on": "2024-01-01"}}
                subject = served.operator.post("/subjects", json=person).json()["id"]
                session = served.operator.post("/sessions", json={"subject_id": subject}).json()[
                    "id"
                ]
                labels = {"label": "attack", "pai_id": pai} if kind == WAX else {"label": kind}
                served.present(kind, seed=number)
                served.ids.append(
                    served.capture(session_id=session, sequence="no_laser", **labels)["id"]
                )
                served.operator.post(f"/sessions/{session}/end").raise_for_status()
            served.present()
            yield served


def test_what_is_useless_or_does_not_suit_the_box_cannot_decide(lab):
    laser = {"laser_1310": ChannelSetup(laser=True, on_us=500)}
    for file, cause in [
        (toy(validation={"tied": True}), "every example the same score"),
        (toy(channels=laser), "on for 500 us, and this capture has it on for 4000 us"),
        (toy("left"), "needs 1 frame(s) of left"),
        (toy("crashing"), "failed a trial capture of this box: its process ended"),
    ]:
        refusal = assign(lab, model := install(lab, file), "deciding")
        assert (refusal.status_code, cause in refusal.json()["detail"]) == (422, True), refusal.text
        assert lab.admin.delete(f"/models/{model}").status_code == 204
        assert not list(lab.data_dir.rglob(f"{model}.model"))
    assert lab.admin.delete(f"/models/{model}").status_code == 404
    assert lab.admin.delete(f"/models/{lab.lenient}").status_code == 409
    assert lab.capture(sequence="no_laser")["scores"][0]["version"] == lab.lenient


def test_a_shadow_scores_a_kiosks_capture_whose_frames_are_not_kept(lab):
    assign(lab, model := install(lab, toy(threshold=1e6)), "shadow").raise_for_status()
    taken = lab.kiosk.post("/capture").raise_for_status().json()
    found = until(lambda: compared(lab, model)["disagreements"])
    assert [(one["id"], one["decisions"]) for one in found] == [
        (taken["id"], ["attack", "bona_fide"])
    ]
    assert lab.operator.get(f"/captures/{taken['id']}").json()["sha256"] is None
    lab.admin.delete(f"/models/{model}").raise_for_status()


@pytest.mark.system
def test_the_console_compares_sets_a_threshold_and_deletes(lab, need):
    need("chromium", CHROMIUM)
    model = install(lab, toy(threshold=3e6, seen=lab.ids[:1]))
    with chromium() as browser, visitor(browser) as page:
        sign_in(page, lab.admin, "/console#lab")
        row = page.get_by_role("row").filter(has=page.get_by_text(model, exact=True))
        row.get_by_role("button", name="Compare").click()
        shown = page.get_by_role("dialog")
        shown.get_by_role("button", name="more capture").click()
        expect(shown).to_contain_text("rest on 4 captures")
        expect(shown).to_contain_text("Left out: 1 that a model was fitted on")
        expect(shown.get_by_role("row", name="BPCER")).to_contain_text(
            "100.0% 34.2% to 100.0%2 of 2"
        )
        expect(shown.get_by_role("row", name="APCER").get_by_role("cell").nth(2)).to_have_text(
            "0.0% 0.0% to 96.0%"  # three tries, from an APCER of up to 65.8%
        )
        shown.locator(f"a[href$='{lab.ids[1]}']").click()
        expect(page.get_by_role("dialog")).to_contain_text("P1")
        correction = {"excluded": True, "reason": "wrong person"}
        lab.operator.patch(f"/captures/{lab.ids[1]}", json=correction).raise_for_status()
        page.go_back()
        expect(page.get_by_role("dialog")).to_contain_text("rest on 3 captures")
        lab.operator.patch(f"/captures/{lab.ids[1]}", json=correction | {"excluded": False})
        page.keyboard.press("Escape")

        row.get_by_role("button", name="Threshold").click()
        page.get_by_label("Aim").select_option("apcer")
        page.get_by_role("button", name="Set", exact=True).click()
        expect(page.get_by_role("row", name="with a new threshold")).to_contain_text(
            "APCER 0.0%, BPCER 0.0%"
        )
        row.get_by_role("button", name="Rescore").click()
        page.get_by_role("dialog").get_by_label("Label").select_option("attack")
        page.get_by_role("button", name="Start").click()
        expect(page.get_by_role("dialog")).to_contain_text("Attack2 captures")
        page.keyboard.press("Escape")
        row.get_by_role("button", name="Delete").click()
        page.get_by_role("dialog").get_by_role("button", name="Delete").click()
        expect(row).to_have_count(0)


def test_the_commands_take_a_model_from_its_file_to_deciding(lab, tmp_path, toy_kinds):  # noqa: F811
    def command(*words):
        arguments = ["model", *map(str, words), "--data-dir", str(lab.data_dir)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    toy(threshold=2e6).save(file := tmp_path / "dry.model")
    old, aim = command("install", file).strip(), ["--apcer", 0.01, "--json"]
    new = json.loads(command("threshold", old, "--where", "subject!=P2,P4", *aim))
    report = command("compare", new["id"], "--where", "subject!=P0")
    assert f"browse?id={lab.ids[4]}  {WAX}: attack against bona_fide" in report
    assert "They disagree on 2 capture(s)" in report
    assert "rest on 2. Not rated: 2 that set a threshold" in report
    found = compared(lab, new["id"])
    assert [model["apcer"][WAX]["three_tries"] for model in found["models"]] == [0, 1]

    command("assign", new["id"], "deciding")
    lab.present(WAX, seed=3)
    assert lab.capture(sequence="no_laser")["decision"] == "attack"
    lab.present()
    assign(lab, lab.lenient, "deciding").raise_for_status()


def test_a_command_tries_a_model_on_a_box_that_has_no_captures_yet(tmp_path, toy_kinds):  # noqa: F811
    serials = 'cameras.swir.serial = "1"\ncameras.visible.serial = "2"'
    (tmp_path / "box.toml").write_text(serials)
    (config := tmp_path / "station.toml").write_text('data_dir = "data"\nprofile = "box.toml"')
    files = toy(origins=["hardware"]), toy(), toy(origins=["hardware"], correction="reflectance")
    with Store(tmp_path / "data", create=True) as store:
        ids = [Models(store, load=False).install(file.to_bytes()).version for file in files]
    real, simulated, calibrated = (
        CliRunner().invoke(app, ["model", "assign", id_, "deciding", "--config", str(config)])
        for id_ in ids
    )
    assert "is now deciding" in real.stdout
    assert "this box is real" in str(simulated.exception)
    assert "run `swirbox calibrate`" in str(calibrated.exception)
