"""From the answer of POST /capture to all nine channels on the console's screen, in Chromium.

The baseline is the nine channels fetched as PNGs, one after another, with no browser or preview.
"""

import statistics
import tempfile
import time

from playwright.sync_api import expect

from tests.browsing import chromium, sign_in, visitor
from tests.serving import Served

CAPTURES = 20
TARGET_MS = 300

# Resolves, for the next capture, to the times from its answer to the frames that paint its
# channels and its other tiles.
WATCH = """() => {
  performance.clearResourceTimings();
  const before = document.querySelector(".viewer");
  const painted = (tiles, count) => new Promise((resolve) => {
    new MutationObserver((_, observer) => {
      const viewer = document.querySelector(".viewer");
      if (viewer === before || viewer.querySelectorAll(tiles).length < count) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
    }).observe(document.body, { childList: true, subtree: true });
  });
  const both = [painted("[data-channel] canvas", 9), painted(".slot > :is(canvas, img, svg)", 13)];
  window.watched = Promise.all(both).then((times) => {
    const [answer] = performance.getEntriesByName(`${origin}/capture`);
    return times.map((time) => time - answer.responseEnd);
  });
}"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Served(folder) as served, chromium() as browser:
        api = served.ready().operator
        consent = {"form": "v1", "given_on": "2024-01-02"}
        subject = api.post("/subjects", json={"code": "S001", "consent": consent}).json()
        plan = {"fingers": list(range(1, 11)), "rounds": CAPTURES // 10}
        session = api.post("/sessions", json={"subject_id": subject["id"], "plan": plan}).json()
        times = []
        with visitor(browser) as page:
            sign_in(page, api, f"/console#collect?session={session['id']}")
            for done in range(CAPTURES):
                page.get_by_text(f"{done} of {CAPTURES} steps").wait_for()
                expect(page.get_by_label("Condition")).to_be_enabled()  # free to act
                page.evaluate(WATCH)
                page.keyboard.press("Space")
                times.append(page.evaluate("window.watched"))
        plain = []
        for capture in api.get("/captures").json()["items"]:
            began = time.perf_counter()
            for channel in capture["channels"]:
                api.get(f"/captures/{capture['id']}/channels/{channel}.png").raise_for_status()
            plain.append(1000 * (time.perf_counter() - began))

    channels, everything = zip(*times, strict=True)
    rows = {"nine channels": channels, "with all other tiles": everything, "baseline": plain}
    for name, ms in rows.items():
        ratio = statistics.median(ms) / statistics.median(plain)
        print(
            f"{name:24} median {statistics.median(ms):4.0f} ms, worst {max(ms):4.0f}, {ratio:.1f}x"
        )
    print(
        f"channels within {TARGET_MS} ms: {sum(ms <= TARGET_MS for ms in channels)} of {CAPTURES}"
    )


if __name__ == "__main__":
    main()
