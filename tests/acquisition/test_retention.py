from datetime import UTC, datetime, timedelta

from sqlalchemy import update

from acquisition.archive import retention
from acquisition.collection import captures
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture
from tests.acquisition import tiny
from tests.serving import until


def test_only_a_kiosk_s_old_frames_go_and_its_decision_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 1)
    with Store(tmp_path, create=True) as store:
        old = [tiny.capture(store, kiosk=True) for _ in range(2)]
        with store.writing() as db:
            then = datetime.now(UTC) - timedelta(hours=2)
            db.execute(update(Capture).values(kiosk_frames_since=then))
        kept = {tiny.capture(store, kiosk=True).id, tiny.capture(store).id}
        with retention.enforced(store, 1):
            until(lambda: not any(store.has_file(capture.id) for capture in old))
        assert {path.stem for path in tmp_path.rglob("*.h5")} == kept
        row = captures.get(store, old[0].id)
        assert (row.decision, row.size_bytes, len(row.scores)) == ("bona_fide", 0, 1)
        assert retention.expire(store, 0) and not retention.expire(store, 0)
        assert len(list(tmp_path.rglob("*.h5"))) == 1
