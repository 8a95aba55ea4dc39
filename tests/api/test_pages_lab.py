"""The console's exports, imports and receipts."""

import shutil
from itertools import count
from pathlib import Path

import pytest
from playwright.sync_api import expect

from acquisition.collection.subjects import NewSubject, enrol
from acquisition.storage.store import Store
from tests.acquisition import tiny
from tests.acquisition.test_exports import export
from tests.browsing import CHROMIUM, chromium, sign_in, visitor


def press(within, name):
    within.get_by_role("button", name=name).first.click()


@pytest.mark.system
def test_an_admin_exports_imports_and_reads_receipts(module_service, need, tmp_path):
    need("chromium", CHROMIUM)
    served = module_service
    with Store(served.data_dir) as store:
        ann, bob = tiny.person(store, "S001"), tiny.person(store, "S002")
        tiny.capture(store, ann)
        oldest = export(store, "oldest", session_id=ann.id)
        damaged, _ = tiny.capture(store, bob), tiny.capture(store, bob)
        for number in range(5):
            export(store, f"later{number}", session_id=bob.id)
        lapsed = NewSubject(code="S003", consent=tiny.CONSENT | {"expires_on": "2021-01-01"})
        enrol(store, lapsed)
        store.files.path(damaged.id).write_bytes(b"rot")
    served.admin.delete(f"/subjects/{ann.subject_id}").raise_for_status()
    folder = Path(served.admin.get("/imports/folders").json()["directory"], "north")
    shutil.copytree(Path(__file__).parents[1] / "format1/export", folder)

    with chromium() as browser, visitor(browser, tolerated="ERR_FAILED|409") as page:
        sign_in(page, served.admin, "/console#lab")
        dialog, exports = page.get_by_role("dialog"), page.get_by_role("region", name="Exports")
        warned = exports.locator(".export").filter(has_text="Holds erased data")
        expect(warned).to_contain_text(str(oldest))
        press(warned, "Delete…")
        press(dialog, "Delete")
        expect(dialog).to_contain_text(f"Remove {oldest} first")
        shutil.rmtree(oldest)
        press(dialog, "Delete")
        press(exports, "Show all 6")
        expect(exports.locator(".export").last).to_contain_text("Deleted")

        press(exports, "Export everything")
        expect(dialog).to_contain_text("This backup is for your own lab")
        expect(dialog.locator("dd").first).to_have_text("2")
        expect(dialog).to_contain_text("Left out: 1 subject(s) whose consent has expired")
        calls = count()
        page.route("**/exports?*", lambda r: r.abort() if next(calls) < 3 else r.continue_())
        press(dialog, "Export")
        expect(exports.locator(".export").first).to_contain_text("Incomplete1 of 2 captures")
        expect(exports.locator(".export").first).to_contain_text("A restore will lack them")

        press(page.get_by_role("region", name="Erasures"), "Receipt")
        expect(dialog).to_contain_text(f"The export {oldest} holds 1 capture")
        page.keyboard.press("Escape")

        imports = page.get_by_role("region", name="Imports")
        press(imports, "Import…")
        dialog.get_by_label("Export").select_option("north")
        dialog.get_by_label("Prefix").fill("N-")
        press(dialog, "Import")
        expect(imports).to_contain_text("captures: 4")
