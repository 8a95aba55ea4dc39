"""The console, in Chromium."""

import re
import signal
import tarfile

import pytest
from playwright.sync_api import expect

from tests.browsing import CHROMIUM, chromium, sign_in, token_of, visitor
from tests.serving import until

pytestmark = pytest.mark.system

MARKUP = "<img src=x onerror=alert(1)>"
WAITING = "waiting", "hold_still"
CONSENT = {"form": "v1", "given_on": "2024-01-02"}
# Pictures and the laser's frames cost most of a test's time, so only some tests have them.
SPARING = """laser => {
  const send = fetch;
  window.fetch = (url, options) => {
    if (/\\/preview|\\.png|\\.jpg|spectrum/.test(url)) return new Promise(() => {});
    if (url === "/capture" && options.body && !laser)
      options.body = JSON.stringify({ ...JSON.parse(options.body), sequence: "no_laser" });
    return send(url, options);
  };
}"""


@pytest.fixture(scope="module")
def browser(need):
    need("chromium", CHROMIUM)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with visitor(browser) as page:
        yield page


def without_pictures(page, laser=False):
    page.add_init_script(f"({SPARING})({int(laser)})")


def create(client, path, **body):
    return client.post(path, json=body).raise_for_status().json()


def captures(served, **which):
    return served.operator.get("/captures", params=which).json()["items"][::-1]


def press(page, name):
    page.get_by_role("button", name=name).click()


def planned(served, code, **plan):
    subject = create(served.operator, "/subjects", code=code, consent=CONSENT)
    return create(served.operator, "/sessions", subject_id=subject["id"], plan=plan or None)


def collect_on_hardware(page, served, session, laser=False):
    """The page takes the box for a real one, so it is the test that moves the finger."""

    def as_hardware(route):
        route.fulfill(json=route.fetch().json() | {"origin": "hardware"})

    without_pictures(page, laser)
    page.route("**/box", as_hardware)
    served.present("none")
    sign_in(page, served.operator, f"/console#collect?session={session['id']}")
    expect(page.get_by_label("Condition")).to_be_enabled()
    expect(page.get_by_text("Simulate")).to_have_count(0)


def key(page, name):
    """Once the page is free to act."""
    expect(page.get_by_label("Condition")).to_be_enabled()
    page.keyboard.press(name)


def lay_a_finger(page, served):
    served.present("none")
    expect(page.locator(".prompt")).to_contain_text("Waiting for a finger")
    served.present()


def steps(served, session):
    return [s["state"] for s in served.operator.get(f"/sessions/{session['id']}").json()["steps"]]


def session_with_a_wrong_label(served, code):
    """Two captures, both labelled bona fide, of which the second is silicone."""
    subject = create(served.operator, "/subjects", code=code, consent=CONSENT)
    session = create(served.operator, "/sessions", subject_id=subject["id"])
    for finger, kind in enumerate(["bona_fide", "overlay_opaque/silicone"], 1):
        served.present(kind)
        served.capture(session_id=session["id"], finger=finger, label="bona_fide")
    return subject, session


def test_the_printed_link_signs_in_once_and_leaves_nothing_in_the_address(browser, served):
    link = re.search(r"\S+#code=\w+", served.welcome)[0]
    with visitor(browser, tolerated="401.*/sign-in") as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(f"{served.url}/console")
        expect(page.get_by_text("token create")).to_contain_text(str(served.data_dir))
        page.goto(link)  # only the fragment changes
        expect(page.get_by_text("Simulated box")).to_be_visible()
        expect(page.get_by_role("heading", name="New session")).to_be_visible()
        assert page.url == f"{served.url}/console"
        assert page.evaluate("localStorage.length") == 0
        assert all(url.startswith(served.url) and "swx_" not in url for url in asked)

        other = page.context.new_page()
        other.goto(link)
        expect(other.get_by_role("alert")).to_contain_text("has been used")
        other.get_by_label("Token").fill(token_of(served.kiosk))
        other.keyboard.press("Enter")
        expect(other.get_by_role("alert")).to_contain_text("role is kiosk")


def test_a_round_with_a_retake_and_skips_needs_no_mouse(page, served):
    sign_in(page, served.operator)
    keys = page.keyboard
    expect(page.get_by_label("Subject code")).to_be_focused()
    keys.insert_text(MARKUP)
    expect(page.get_by_text("New subject.")).to_be_visible()
    keys.press("Tab")
    keys.type("v1")
    while not page.get_by_label("has signed").evaluate("box => box.matches(':focus')"):
        keys.press("Tab")
    keys.press("Space")
    keys.press("Enter")
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()

    asked = page.locator(".ask")
    for done, name in enumerate(["Space", "s", "s", "s", "s", "s", "s", "Space"]):
        expect(asked).to_contain_text(f"{done} of 8 steps")
        key(page, name)
        if done == 0:
            keys.press("Space")  # a bounce
            expect(asked).to_contain_text("Right index")
            key(page, "r")
            expect(asked).to_contain_text("Right thumb")
            key(page, "Space")
    expect(asked).to_contain_text("The plan is done")

    (session,) = served.operator.get("/sessions").json()["items"][:1]
    taken = captures(served, session_id=session["id"])
    assert [(c["finger"], c["excluded"]) for c in taken] == [(1, True), (1, False), (9, False)]
    assert {c["label"] for c in taken} == {"bona_fide"}
    shown = page.locator(f"[data-capture='{taken[-1]['id']}']")
    expect(shown.locator("[data-channel] canvas")).to_have_count(9)
    # Each tile is under its own name: only these two are dark, and the visible one is the darker.
    middles = shown.locator("[data-channel]").evaluate_all(
        """tiles => tiles.map(tile => [
            tile.querySelector("canvas").getContext("2d").getImageData(250, 50, 100, 100).data
                .reduce((sum, value, at) => at % 4 ? sum : sum + value, 0),
            tile.dataset.channel,
        ])"""
    )
    assert [name for _, name in sorted(middles)[:2]] == ["visible_dark", "swir_dark"]
    expect(shown.locator("img")).to_have_count(3)  # two maps and the print
    expect(shown.get_by_role("img", name="1450 nm")).to_be_visible()


def test_the_preview_follows_the_slot_and_stops_when_its_view_is_left(page, served):
    sign_in(page, served.operator, "/console#box")
    middle = "slot => slot.getContext('2d').getImageData(150, 50, 1, 1).data[0]"
    until(lambda: page.locator("canvas").evaluate(middle) > 60)
    press(page, "Lift it off")
    until(lambda: page.locator("canvas").evaluate(middle) < 20)
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/preview")):
        page.get_by_role("link", name="Lab").click()


def test_a_plan_resumes_with_its_instrument_and_a_failed_capture_says_why(browser, served):
    subject = create(served.operator, "/subjects", code="S-resume", consent=CONSENT)
    pai = create(served.operator, "/pais", code=MARKUP, species="overlay_opaque/silicone")
    plan = {"fingers": [2], "pai_ids": [pai["id"]]}
    session = create(served.operator, "/sessions", subject_id=subject["id"], plan=plan)
    with visitor(browser, tolerated="503.*/capture") as page:
        without_pictures(page, laser=True)
        sign_in(page, served.operator)
        page.get_by_label("Subject code").fill("s-RESUME")
        expect(page.get_by_text("Returning: S-resume")).to_be_visible()
        page.keyboard.press("Enter")
        second = page.get_by_role("dialog", name="S-resume has an open session")
        second.get_by_role("row", name="0 of 2 steps").get_by_role("link").click()
        expect(page.locator(".ask")).to_contain_text("Right index")
        key(page, "Space")
        expect(page.locator(".ask")).to_contain_text(f"{MARKUP}: Overlay opaque · silicone")
        create(served.operator, "/simulator/faults", device="swir", fault="drop_frame", at_frame=3)
        key(page, "Space")
        expect(page.get_by_role("alert")).to_contain_text("frame")
        served.ready()
        key(page, "r")  # not of the good capture before the failure
        key(page, "Space")
        expect(page.locator(".decision")).to_contain_text("Attack")
        expect(page.locator(".grounds")).to_contain_text(f"{MARKUP}: Overlay opaque")
        press(page, "End session")
        expect(page.get_by_role("heading", name="New session")).to_be_visible()
        page.go_back()
        expect(page.get_by_role("heading", name="This session has ended")).to_be_visible()
        page.keyboard.press("r")
    taken = captures(served, session_id=session["id"], excluded=False)
    assert [(c["label"], c["pai_id"]) for c in taken] == [
        ("bona_fide", None),
        ("attack", pai["id"]),
    ]


def test_a_skip_falls_on_the_finger_that_is_shown_once_and_can_be_undone(page, served):
    session = planned(served, "S-skip", fingers=[2, 3, 7])
    collect_on_hardware(page, served, session)
    key(page, "7")
    page.get_by_role("button", name="Skip").dblclick(delay=150)
    expect(page.get_by_role("button", name="Undo the skip of Left index")).to_be_enabled()
    assert steps(served, session) == ["to_do", "to_do", "skipped"]
    key(page, "u")
    expect(page.locator(".ask")).to_contain_text("0 of 3 steps")


def test_no_key_and_no_earlier_choice_gives_a_label_that_nobody_meant(page, served):
    pai = create(served.operator, "/pais", code="SIL-2", species="overlay_opaque/silicone")
    session = planned(served, "S-label", fingers=[1, 2, 3])
    collect_on_hardware(page, served, session)
    asked, instrument = page.locator(".ask"), page.get_by_label("Instrument")
    instrument.focus()
    key(page, "s")
    expect(asked).to_contain_text("Right indexBona fide")
    key(page, "5")
    instrument.select_option(pai["id"])
    page.get_by_label("Condition").select_option("dry")
    key(page, "Space")
    lay_a_finger(page, served)
    expect(page.locator(".grounds")).to_contain_text(re.compile("Right little · SIL-2: .* · dry"))
    expect(asked).to_contain_text("Right indexBona fideRound")

    key(page, "r")
    expect(asked).to_contain_text(re.compile("Right little.*SIL-2.*dry"))
    key(page, "3")  # bare, or wearing it?
    expect(page.get_by_role("button", name="Capture")).to_be_disabled()
    key(page, "b")
    expect(asked).to_contain_text("Right middleBona fideRound")

    key(page, "Space")  # the last finger is still there, and may stay only for its own retake
    expect(page.locator(".prompt")).to_contain_text("Lift the finger")
    lay_a_finger(page, served)
    expect(page.locator(".grounds")).to_contain_text("Right middle · Bona fide · normal")
    late = create(served.operator, "/pais", code="P-late", species="fakefinger/wax")
    last = captures(served, session_id=session["id"])[-1]
    served.operator.patch(f"/captures/{last['id']}", json={"label": "attack", "pai_id": late["id"]})
    expect(page.locator(".grounds")).to_contain_text("P-late")
    key(page, "r")
    expect(asked).to_contain_text("Attack with P-late")
    expect(instrument).to_have_value(late["id"])
    with page.expect_response("**/capture") as retaken:
        key(page, "Space")
    assert retaken.value.json()["pai_code"] == "P-late"


def test_a_reload_or_a_lost_answer_leads_to_the_next_step(browser, served):
    session = planned(served, "S-lost", fingers=[1, 2, 3])
    with visitor(browser, tolerated="ERR_FAILED") as page:
        collect_on_hardware(page, served, session, laser=True)
        key(page, "Space")
        lay_a_finger(page, served)
        until(lambda: served.operator.get("/capture").json().get("phase") not in WAITING)
        page.reload()
        expect(page.locator(".ask")).to_contain_text("Right index")

        def lose_the_answer(route):
            again = {"new_finger": False, "sequence": "no_laser"}
            served.capture(**route.request.post_data_json | again)
            route.abort()

        page.route("**/capture", lose_the_answer)
        key(page, "Space")
        expect(page.locator(".ask")).to_contain_text("Right middle")
        expect(page.get_by_role("alert")).to_have_count(0)
    assert [c["finger"] for c in captures(served, session_id=session["id"])] == [1, 2]


def test_a_waiting_capture_ends_with_an_early_escape_and_with_its_session(browser, served):
    session = planned(served, "S-wait", fingers=[1])
    with visitor(browser, tolerated="409.*/capture") as page:
        collect_on_hardware(page, served, session)
        held = []
        page.route("**/capture", lambda route: held.append(route), times=1)
        with page.expect_request("**/capture"):
            key(page, "Space")
        page.keyboard.press("Escape")  # before the service has heard of it
        held[0].continue_()
        expect(page.get_by_role("alert")).to_contain_text("cancelled")

        key(page, "Space")
        expect(page.locator(".prompt")).to_contain_text("Waiting for a finger")
        served.operator.post(f"/sessions/{session['id']}/end")
        served.present()
        expect(page.get_by_role("heading", name="This session has ended")).to_be_visible()
    until(lambda: served.operator.get("/capture").status_code == 404)
    assert not captures(served, session_id=session["id"])


def test_a_frozen_or_stopped_service_is_noticed_and_the_keys_work_when_it_is_back(browser, served):
    session = planned(served, "S-stop", fingers=[1, 2, 3])
    with visitor(browser, tolerated="ERR_|503") as page:
        collect_on_hardware(page, served, session, laser=True)
        served.process.send_signal(signal.SIGSTOP)
        try:
            expect(page.locator(".alarm")).to_contain_text("does not answer")
            expect(page.get_by_role("button", name="Capture")).to_be_disabled()
        finally:
            served.process.send_signal(signal.SIGCONT)
        key(page, "s")
        expect(page.locator(".ask")).to_contain_text("Right index")

        key(page, "Space")
        lay_a_finger(page, served)
        until(lambda: served.operator.get("/capture").json().get("phase") not in WAITING)
        served.stop()  # SIGTERM, which lets the capture end
        expect(page.locator(".alarm")).to_contain_text("does not answer")
        served.__init__(served.data_dir, "--simulate", "--port", served.url.rpartition(":")[2])
        served.ready().present()
        expect(page.locator(".ask")).to_contain_text("Right middle")
        key(page, "Space")
        expect(page.locator(".ask")).to_contain_text("The plan is done")
    assert [c["finger"] for c in captures(served, session_id=session["id"])] == [2, 3]


def test_an_erased_code_is_reused_on_purpose_a_session_moved_and_a_consent_renewed(browser, served):
    served.admin.delete(f"/subjects/{planned(served, 'S-gone')['subject_id']}").raise_for_status()
    right = create(served.operator, "/subjects", code="S-right", consent=CONSENT)
    url = f"/subjects/{right['id']}"
    with visitor(browser, tolerated="409.*/subjects") as page:
        without_pictures(page)
        sign_in(page, served.operator)
        page.get_by_role("button", name="Register one").dblclick()
        page.get_by_role("dialog").get_by_role("button", name="Close").click()
        page.get_by_label("Subject code").fill("s-gone")
        page.get_by_label("Consent form").fill("v2")
        page.get_by_label("has signed").check()
        press(page, "Start the session")
        expect(page.get_by_role("dialog")).to_contain_text("s-gone was erased")
        assert not served.operator.get("/subjects?code=s-gone").json()["items"]
        press(page, "Enrol")
        key(page, "Space")
        expect(page.locator(".ask")).to_contain_text("1 of 8 steps")

        press(page, "Wrong subject?")
        page.get_by_label("right subject's code").fill("s-right")
        page.get_by_label("Reason").press_sequentially("r s")  # no key acts behind a dialog
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="S-right")).to_be_visible()
        (moved,) = captures(served, subject_id=right["id"], excluded=False)
        (change,) = served.operator.get(f"/captures/{moved['id']}/changes").json()["items"]
        assert (change["before_code"], change["reason"]) == ("s-gone", "r s")

        page.goto(f"{served.url}/console#browse?subject_id={right['id']}")
        press(page, "Code and consent")
        page.get_by_label("Expires on").fill("2999-01-01")
        served.operator.patch(url, json={"consent": {"may_share": False}}).raise_for_status()
        press(page, "Save")
        expect(page.get_by_role("dialog")).to_have_count(0)
    limits = {"expires_on": "2999-01-01", "may_share": False, "expired": False}
    assert served.operator.get(url).json()["consent"] == CONSENT | limits


def test_a_list_is_previewed_and_a_short_code_is_found_among_its_subjects(page, served):
    sign_in(page, served.operator)
    press(page, "Import subjects")
    rows = "".join(f"{n};v1;13.02.2024\n" for n in range(1, 401))
    saved = f"Code;Consent form;Consent given on\n{rows}Total".encode()
    file = {"name": "list.csv", "mimeType": "text/csv", "buffer": saved}
    page.get_by_label("CSV or Excel file").set_input_files(file)
    expect(page.locator(".list-preview")).to_contain_text(
        re.compile("400 new.*'Total'.*2024-02-13")
    )
    assert not served.operator.get("/subjects?code=4").json()["items"]
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text("Imported 400 subjects")).to_be_visible()

    code = page.get_by_label("Subject code")
    code.fill("401")
    signed, shared = page.get_by_label("has signed"), page.get_by_label("may be shared")
    signed.check()
    shared.select_option("Yes")
    code.fill("402")
    expect(signed).not_to_be_checked()
    expect(shared).to_have_value("false")
    code.fill("4")
    expect(page.get_by_text("Returning: 4.")).to_be_visible()


def test_two_operators_undo_nothing_and_a_failure_shows_nobody_else_s_rows(browser, served):
    session, other = planned(served, "S-two"), planned(served, "S-other")
    pai = create(served.operator, "/pais", code="P-two", species="fakefinger/wax")
    taken = served.capture(session_id=session["id"], label="bona_fide", sequence="no_laser")
    url = f"/captures/{taken['id']}"
    with visitor(browser, tolerated="ERR_FAILED") as page:
        without_pictures(page)
        sign_in(page, served.admin, f"/console#browse?id={taken['id'][:8]}")
        press(page, "Correct")
        page.get_by_label("Condition").select_option("moist")
        page.get_by_label("Reason").fill("wet")
        served.operator.patch(url, json={"label": "attack", "pai_id": pai["id"], "excluded": True})
        held = []
        page.route(f"**{url}", lambda route: held.append(route), times=1)
        with page.expect_request(f"**{url}"):
            press(page, "Save")
        page.keyboard.press("Escape")  # during the save
        held[0].continue_()
        expect(page.locator(".grounds")).to_contain_text("P-two: Fakefinger · wax · moist")
        expect(page.get_by_role("cell", name="Instrument: none → P-two")).to_be_visible()

        press(page, "Move")
        page.get_by_label("right subject's code").fill("s-other")
        page.get_by_label("Reason").fill("mistyped")
        page.keyboard.press("Enter")
        expect(page.get_by_role("cell", name="Subject: S-two → S-other")).to_be_visible()
        assert served.operator.get(url).json()["session_id"] == other["id"]
        page.keyboard.press("Escape")

        page.get_by_label("Capture id").clear()
        press(page, "Excluded")
        page.get_by_label("Subject").fill("S-other")
        expect(page.locator(".list tbody tr")).to_have_count(1)
        page.route("**/subjects?*", lambda route: route.abort())
        page.get_by_label("Subject").fill("S-two")
        expect(page.locator(".list")).to_contain_text("does not answer")
        expect(page.get_by_role("button", name="Export these")).to_be_disabled()
        page.unroute("**/subjects?*")
        expect(page.get_by_text("No capture matches.")).to_be_visible()

        page.route("**/species", lambda route: route.abort())
        page.goto(f"{served.url}/console#browse?id={taken['id']}")
        expect(page.locator("main")).to_contain_text("Trying again")
        with page.expect_request("**/species"):
            pass
        assert "Trying again" in page.locator("main").inner_text()
        page.unroute("**/species")
        press(page, "Delete…")
        press(page, "for good")
        expect(page.get_by_text("No capture matches.")).to_be_visible()
    assert served.operator.get(url).status_code == 404


def test_a_session_is_reviewed_corrected_compared_exported_replayed_and_erased(page, served):
    subject, session = session_with_a_wrong_label(served, "S-review")
    pai = create(served.operator, "/pais", code="P-review", species="overlay_opaque/silicone")
    sign_in(page, served.admin, "/console#browse")
    rows = page.locator(".list tbody tr")
    page.get_by_label("Subject").fill("s-review")
    press(page, "To review")
    expect(rows).to_have_text([re.compile("S-review.*Right index.*Contradicts")])

    press(page, "Open the capture")
    laser = page.locator("[data-channel=laser_1310]")
    with page.expect_response(re.compile(r"laser_1310\.png\?frame=99$")):
        laser.get_by_role("slider").press("End")
    expect(laser).to_contain_text("100/100")
    expect(laser.locator("img")).to_have_js_property("naturalWidth", 300)
    press(page, "Correct")
    correction = page.get_by_role("dialog", name="Correct this capture")
    correction.get_by_label("Instrument").select_option(pai["id"])
    correction.get_by_label("Reason").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.get_by_role("cell", name=MARKUP).first).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_text("No capture matches.")).to_be_visible()
    assert [c["label"] for c in captures(served, subject_id=subject["id"])] == [
        "bona_fide",
        "attack",
    ]

    press(page, "Data set")
    expect(rows).to_have_count(2)
    expect(page.get_by_role("img", name="Right index: 1 capture")).to_be_visible()
    for tick in page.get_by_label("Tick to compare").all():
        tick.check()
    press(page, "Compare")
    expect(page.locator("dialog .decision")).to_contain_text(["Attack", "Bona fide"])
    page.keyboard.press("Escape")

    press(page, "Export these")
    page.get_by_role("dialog").get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        press(page, "Download")
    with tarfile.open(download.value.path()) as archive:
        assert sum(name.endswith(".h5") for name in archive.getnames()) == 2

    page.get_by_role("link", name="Lab").click()
    press(page, "Change")
    page.get_by_label("Role").select_option("shadow")
    press(page, "Save")
    expect(page.get_by_text("No model decides")).to_be_visible()
    page.get_by_label("Session").select_option(session["id"])
    press(page, "Replay")
    expect(page.get_by_text("2 of 2 decisions changed. Simulated data.")).to_be_visible()
    expect(page.get_by_text("Bit for bit")).to_have_count(2)
    (model,) = served.admin.get("/models").json()["items"]
    served.admin.put(f"/models/{model['id']}", json={"role": "deciding"}).raise_for_status()

    page.go_back()
    press(page, "Erase subject")
    expect(page.get_by_role("dialog")).to_contain_text("holds 2 captures")
    page.get_by_label("to confirm").fill("S-other")
    press(page, "Erase for good")
    expect(page.get_by_text("That is not S-review")).to_be_visible()
    assert served.admin.get(f"/subjects/{subject['id']}").is_success
    page.get_by_label("to confirm").fill("S-review")
    press(page, "Erase for good")
    expect(page.get_by_text("Erased, with 2 captures.")).to_be_visible()
    assert served.admin.get(f"/subjects/{subject['id']}").status_code == 404


def test_a_report_keeps_its_style_and_its_links_and_runs_no_script(browser, served):
    path = served.data_dir / "reports" / "first study" / "report.html"
    path.parent.mkdir(parents=True)
    path.write_text(
        "<style>h1 { color: rgb(1, 2, 3) }</style><h1>Findings</h1>"
        "<a href='#end'>Notes</a><p id=end style='margin-top: 200vh'>The end</p>"
        "<script>document.querySelector('h1').textContent = sessionStorage.length</script>"
    )
    with visitor(browser, tolerated="Blocked script execution.*sandboxed") as page:
        sign_in(page, served.operator, "/console#lab")
        page.get_by_role("link", name="first study").click()
        report = page.frame_locator("iframe")
        heading = report.get_by_role("heading")
        expect(heading).to_have_text("Findings")
        expect(heading).to_have_css("color", "rgb(1, 2, 3)")
        report.get_by_role("link").click()
        expect(report.get_by_text("The end")).to_be_in_viewport()


def test_the_box_view_drives_the_simulator_and_shows_a_fault_until_it_is_mended(page, served):
    sign_in(page, served.operator, "/console#box")
    controller = page.get_by_role("region", name="Controller")
    expect(page.get_by_role("region", name="SWIR camera")).to_contain_text("°C")
    page.get_by_label("Kind").select_option("overlay_opaque/silicone")
    press(page, "Put it on the slot")
    state = "/simulator/state"
    until(
        lambda: (
            served.operator.get(state).json()["presentation"]["kind"] == "overlay_opaque/silicone"
        )
    )

    page.get_by_label("Device").select_option("controller")
    page.locator("[name=fault]").select_option("interlock_open")
    page.get_by_label("Strike now").check()
    press(page, "Inject")
    expect(controller).to_contain_text("Interlock open")
    expect(page.locator(".state")).to_contain_text("Fault")
    expect(page.locator(".alarm")).to_contain_text("interlock")
    press(page, "Mend everything")
    expect(controller).to_contain_text("Working")
    expect(page.locator(".state")).not_to_contain_text("Fault")


def test_the_apis_page_shows_every_route_with_its_fields(page, served):
    paths = served.anyone.get("/openapi.json").json()["paths"]
    page.goto(f"{served.url}/docs")
    expect(page.locator("details")).to_have_count(sum(map(len, paths.values())))
    page.get_by_label("Find").fill("new_finger")
    page.locator("summary:visible").click()
    expect(page.get_by_role("cell", name="timing.total_s")).to_be_visible()
