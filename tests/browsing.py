"""Chromium on the pages of a real service."""

import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

# The shell is the same engine without the browser's own windows, at a fifth of the cost a page.
CHROMIUM = shutil.which("chromium-headless-shell") or shutil.which("chromium") or ""
LAPTOP = {"width": 1366, "height": 768}
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextmanager
def chromium():
    expect.set_options(timeout=30_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE) as browser,
    ):
        yield browser


@contextmanager
def visitor(browser, tolerated=None, **options):
    """A page in a new profile. An error in any tab's console fails, unless it is `tolerated`."""
    errors = []

    def hear(message):
        if message.type == "error":
            errors.append(f"{message.text} ({message.location['url']})")

    with browser.new_context(
        **{"viewport": LAPTOP, "reduced_motion": "reduce"} | options
    ) as context:
        context.on("console", hear)
        context.on("weberror", lambda failure: errors.append(repr(failure.error)))
        try:
            yield context.new_page()
        finally:
            print(*errors, sep="\n", end="")  # they explain a failure, even if tolerated
    assert not [error for error in errors if not (tolerated and re.search(tolerated, error))]


def token_of(client):
    return client.headers["Authorization"].removeprefix("Bearer ")


def sign_in(page, client, path="/console"):
    """As a person does on a hardware station: by pasting a token."""
    page.goto(str(client.base_url).rstrip("/") + path)
    page.get_by_label("Token").fill(token_of(client))
    page.keyboard.press("Enter")
    expect(page.get_by_label("Token")).to_be_hidden()
