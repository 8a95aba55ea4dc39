"""The kiosk, in Chromium."""

import signal
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from acquisition.storage.store import Store
from acquisition.storage.tables import Token
from tests.browsing import CHROMIUM, chromium, sign_in, token_of, visitor
from tests.serving import Served, until

pytestmark = pytest.mark.system

SILICONE = "overlay_opaque/silicone"
REFUSED = "Failed to load resource"
RECORD = """() => {
  window.screens = [];
  const screen = document.querySelector("main");
  new MutationObserver(() => screens.push([screen.dataset.prompt, document.body.innerHTML]))
    .observe(screen, { childList: true });
}"""
# Calls then run out every half second, and not once a minute.
IMPATIENT = """() => {
  const real = fetch;
  fetch = (url, how) => real(url, { ...how, body: how.body?.replace(":60", ":0.5") });
}"""
# A headless browser shows every tab.
HIDE = """(hidden) => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


@pytest.fixture(scope="module")
def browser(need):
    need("chromium", CHROMIUM)
    with chromium() as browser:
        yield browser


def prompt(page):
    return page.get_by_role("heading")


def shown(page):
    """The prompts since the last call."""
    return [name for name, _ in page.evaluate("screens.splice(0)")]


def reach(service, phase):
    until(lambda: service.admin.get("/capture").json().get("phase") == phase)


def decisions(service):
    return [row["decision"] for row in service.operator.get("/captures").json()["items"]][::-1]


def kiosk_tokens(service):
    tokens = service.admin.get("/tokens").json()["items"]
    return [token["id"] for token in tokens if "console" in token["name"]]


def test_a_finger_is_one_attempt_and_a_refusal_gives_no_hint(browser, served):
    def open_kiosk():
        with console.context.expect_page() as opened:
            console.get_by_role("button", name="Open a kiosk").dblclick()
        expect(prompt(opened.value)).to_have_text("Place your finger")
        return opened.value

    served.present("none")
    with visitor(browser, REFUSED) as console:
        sign_in(console, served.admin, "/console#box")
        page = open_kiosk()
        (token_id,) = kiosk_tokens(served)
        assert token_of(served.admin) not in page.evaluate(
            "JSON.stringify([localStorage, sessionStorage])"
        )
        page.close()
        served.admin.delete(f"/tokens/{token_id}")
        page = open_kiosk()
        console.close()

        page.evaluate(RECORD)
        page.evaluate(IMPATIENT)
        served.admin.delete("/capture")
        for kind, flaw in [("bona_fide", {}), (SILICONE, {}), ("bona_fide", {"offset_mm": 6})]:
            served.present("none")
            reach(served, "waiting")
            served.present(kind, **flaw)
            reach(served, "remove_finger")
        expect(prompt(page)).to_have_text("Lift your finger")
        screens = page.evaluate("screens")

        served.admin.delete(f"/tokens/{kiosk_tokens(served)[-1]}")
        expect(page.get_by_role("alert")).to_contain_text("token has been revoked")
    assert decisions(served) == ["bona_fide", "attack", "undecided"]
    names = [name for name, _ in screens]
    assert [after for name, after in pairwise(names) if name == "hold"] == [
        "done",
        "again",
        "again",
    ]
    assert names[-2:] == ["again", "lift"] and "out" not in names
    after_attack, after_smudge = (html for name, html in screens if name == "again")
    assert after_attack == after_smudge


def test_each_trouble_gets_one_steady_prompt(browser, served):
    def break_(device, fault, now=False):
        served.admin.post("/simulator/faults", json={"device": device, "fault": fault, "now": now})

    served.present("none")
    with visitor(browser, REFUSED) as page:
        sign_in(page, served.kiosk, "/kiosk")
        expect(prompt(page)).to_have_text("Place your finger")
        page.evaluate(RECORD)

        break_("swir", "drop_frame")
        served.present()
        expect(prompt(page)).to_have_text("Please try again")
        served.present("none")
        expect(prompt(page)).to_have_text("Place your finger")
        assert shown(page) == ["hold", "again", "place"]

        second = page.context.new_page()
        second.goto(page.url)
        expect(prompt(second)).to_have_text("One moment")
        console = page.context.new_page()
        sign_in(console, served.operator, "/console#lab")
        break_("swir_1300", "dead", now=True)
        expect(prompt(page)).to_have_text("Out of service")
        expect(console.get_by_text("SWIR 1300 nm: its frame is no brighter")).to_be_visible()
        page.wait_for_timeout(2000)
        served.admin.delete("/simulator/faults")
        expect(prompt(page)).to_have_text("Place your finger")
        expect(prompt(second)).to_have_text("One moment")
        assert shown(page) == ["out", "place"]

        with Store(served.data_dir) as store, store.writing() as db:
            token = db.get(Token, served.kiosk.get("/tokens/me").json()["id"])
            token.lockout_s, token.locked_until = 900, datetime.now(UTC) + timedelta(seconds=900)
        expect(prompt(page)).to_have_text("Please wait")
        console.get_by_role("link", name="Box").click()
        console.get_by_role("button", name="Clear").focus()
        countdown = console.get_by_text("met repeated attacks")
        expect(countdown).not_to_have_text(countdown.inner_text())
        console.keyboard.press("Enter")  # the button has kept the focus
        expect(prompt(page)).to_have_text("Place your finger")
        assert shown(page) == ["limit", "place"]

        served.process.send_signal(signal.SIGSTOP)
        try:
            expect(prompt(page)).to_have_text("Out of service")
            expect(console.get_by_text("No connection")).to_be_visible()
            away = {"status": 503, "detail": "the database server is unavailable"}
            console.route("**/events", lambda route: route.fulfill(status=503, json=away))
            expect(console.get_by_text(away["detail"])).to_be_visible()
        finally:
            served.process.send_signal(signal.SIGCONT)
        expect(prompt(page)).to_have_text("Place your finger")
        assert shown(page) == ["out", "place"]
        console.close()

        (model,) = served.admin.get("/models").json()["items"]
        served.admin.put(f"/models/{model['id']}", json={"role": "idle"})
        served.present()
        expect(prompt(page)).to_have_text("Out of service")
        served.present("none")
        served.admin.put(f"/models/{model['id']}", json={"role": "deciding"}).raise_for_status()

        page.evaluate(HIDE, True)
        expect(prompt(second)).to_have_text("Place your finger")
        second.evaluate(HIDE, True)
        until(lambda: served.admin.get("/capture").status_code == 404)
        page.wait_for_timeout(1200)
        assert served.admin.get("/capture").status_code == 404


def test_it_comes_back_by_itself_after_a_restart_of_browser_and_service(browser, served):
    """Last, as it stops the module's service."""
    served.present("none")
    with visitor(browser) as page:
        page.goto(f"{served.url}/kiosk")
        page.get_by_label("Token").fill(token_of(served.admin))
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("the page needs kiosk")
        sign_in(page, served.kiosk, "/kiosk")
        profile = page.context.storage_state()

    with visitor(browser, REFUSED, storage_state=profile) as page:
        page.goto(f"{served.url}/kiosk")
        expect(prompt(page)).to_have_text("Place your finger")
        page.evaluate(RECORD)
        served.stop()
        expect(prompt(page)).to_have_text("Out of service")
        with Served(served.data_dir, "--simulate", "--port", served.url.rpartition(":")[2]):
            until(lambda: "done" in dict(page.evaluate("screens")))
        assert shown(page)[:3] == ["out", "hold", "done"]
