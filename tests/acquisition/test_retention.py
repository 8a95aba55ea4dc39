from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from acquisition.archive import retention
from acquisition.collection import captures
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture
from tests.acquisition import tiny
from tests.serving import until


def kiosk_capture(store, taken_at, hours=24):
    row = tiny.capture(store, kiosk=True)
    times = {
        "kiosk_frames_since": taken_at,
        "kiosk_frames_until": taken_at + timedelta(hours=hours),
    }
    with store.writing() as db:
        db.execute(update(Capture).filter_by(id=row.id).values(times))
    return row.id


def test_only_a_kiosk_s_old_frames_go_and_its_decision_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 1)
    with Store(tmp_path, create=True) as store:
        now = datetime.now(UTC)
        old = [kiosk_capture(store, now - timedelta(hours=2), hours=1) for _ in range(2)]
        kept = {kiosk_capture(store, now), tiny.capture(store).id}
        with retention.enforced(store):
            until(lambda: not any(map(store.has_file, old)))
        assert {path.stem for path in tmp_path.rglob("*.h5")} == kept
        row = captures.get(store, old[0])
        assert (row.decision, row.size_bytes, len(row.scores)) == ("bona_fide", 0, 1)
        assert retention.expire(store, 0) and not retention.expire(store, 0)
        assert len(list(tmp_path.rglob("*.h5"))) == 1


@pytest.mark.parametrize(("days", "noticed"), [(400, True), (-400, True), (-400, False)])
def test_frames_last_as_long_whatever_the_clock_is_set_to(tmp_path, monkeypatch, days, noticed):
    def set_clock(by):
        class Clock(datetime):
            now = staticmethod(lambda zone: datetime.now(zone) + by)

        monkeypatch.setattr(retention, "datetime", Clock)

    with Store(tmp_path, create=True) as store:
        clock = retention.Clock(store)
        kiosk_capture(store, datetime.now(UTC) - timedelta(hours=20))
        clock.follow()
        set_clock(timedelta(days))
        if noticed:  # else it was set while the service was down
            clock.follow()
        assert not retention.expire(store)
        hours_left = 4 if noticed else 24
        for hours, gone in (hours_left - 0.1, False), (hours_left + 0.1, True):
            set_clock(timedelta(days, hours=hours))
            assert retention.expire(store) == gone
