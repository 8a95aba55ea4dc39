"""A lab's capture files in a bucket, kept in step with the database through any crash.

An object without a capture always has a `LooseFile` row, by which any station removes it. That row
is committed before an upload. It goes in the transaction that adds the capture, and comes back in
the one that removes it, so it does not matter whether anyone hears how a commit ended.

An upload is claimed by a lock that its station holds in PostgreSQL, and that ends with the
connection. A sweep first voids a claim whose lock has gone, after which the capture cannot commit.
"""

import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import ARRAY, Engine, String, any_, delete, func, literal, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from acquisition.storage.bucket import Bucket, BucketObject
from acquisition.storage.files import (
    ERASURE_KEYS,
    Confirm,
    Files,
    Settled,
    StoredFile,
    capture_name,
    erasure_key_name,
)
from acquisition.storage.outages import Outages, Unavailable
from acquisition.storage.tables import Capture, LooseFile
from acquisition.storage.upload import GrowingUpload
from swirbox.errors import Conflict, Refusal

# An upload that its station has given up on may still land, so it is looked for again.
LATE = timedelta(minutes=10)
NOW = func.timezone("UTC", func.now())  # the server's, as the stations' clocks may differ
ABANDONED = func.pg_try_advisory_xact_lock_shared(LooseFile.claim)


class BucketFiles(Files):
    def __init__(self, root: Path, bucket: Bucket, engine: Engine, outages: Outages) -> None:
        super().__init__(root)
        self._bucket = bucket
        self._engine = engine
        self._outages = outages
        self._claims: dict[str, int] = {}
        self._uploads: dict[str, GrowingUpload] = {}

    def path(self, capture_id: str) -> BucketObject:
        return BucketObject(self.root, capture_name(capture_id))

    @contextmanager
    def changing(self, *capture_ids: str) -> Iterator[Confirm]:
        self._outages.require()
        try:
            with self._at_work(), self._claimed() as claim:
                self._claims.update(dict.fromkeys(capture_ids, claim))
                try:
                    yield partial(self._confirm, capture_ids, claim)
                finally:  # while the claim holds, so that no part lands after a sweep
                    for capture_id in self._uploads.keys() & capture_ids:
                        self._uploads.pop(capture_id).close()
        except Refusal:  # after an outage or a fault, the next sweep is soon enough
            with suppress(Unavailable):
                self.recover()
            raise
        finally:
            for capture_id in capture_ids:
                self._claims.pop(capture_id, None)
                self.draft(capture_id).unlink(missing_ok=True)

    def upload_early(self, capture_id: str, settled: Settled) -> None:
        announce = partial(self._announce, capture_id)
        key, draft = capture_name(capture_id), self.draft(capture_id)
        self._uploads[capture_id] = GrowingUpload(self._bucket, key, draft, settled, announce)

    def publish(self, capture_id: str, replace: bool = False) -> None:
        if upload := self._uploads.get(capture_id):
            return upload.finish()
        self._announce(capture_id, replace)
        self._bucket.put(capture_name(capture_id), self.draft(capture_id).read_bytes())

    def _announce(self, capture_id: str, replace: bool = False) -> None:
        values = {"claim": self._claims[capture_id], "watch_until": NOW + LATE}
        loose = insert(LooseFile).values(capture_id=capture_id, **values)
        free = LooseFile.claim.is_(None) | ABANDONED
        taken = loose.on_conflict_do_update(index_elements=["capture_id"], set_=values, where=free)
        with self._engine.begin() as db:
            ours = db.scalar(taken.returning(LooseFile.claim))
            if not ours or (not replace and db.scalar(_kept([capture_id]))):
                raise Conflict("busy", f"another station is adding capture {capture_id}")

    def recover(self) -> None:
        for draft in self._left_behind():
            draft.unlink(missing_ok=True)
        self._outages.require("database")
        unclaimed = select(LooseFile.capture_id).filter_by(claim=None)
        with self._engine.begin() as db:
            db.execute(update(LooseFile).where(ABANDONED).values(claim=None))
            capture_ids = db.scalars(unclaimed).all()
        for capture_id in capture_ids:
            self._outages.require()
            # Locked meanwhile, so that no import uploads it again just before it is removed.
            with self._engine.begin() as db:
                if db.scalar(unclaimed.filter_by(capture_id=capture_id).with_for_update()):
                    if not db.scalar(_kept([capture_id])):
                        self._bucket.drop_parts(capture_name(capture_id))
                        self._bucket.remove(capture_name(capture_id))
                    due = LooseFile.watch_until.is_(None) | (LooseFile.watch_until < NOW)
                    db.execute(delete(LooseFile).filter_by(capture_id=capture_id).where(due))

    def stored(self) -> set[StoredFile]:
        return {BucketObject(self.root, key) for key in self._bucket.keys("captures/")}

    def unsettled(self) -> set[StoredFile]:
        with self._engine.connect() as db:
            return set(map(self.path, db.scalars(select(LooseFile.capture_id))))

    def remove_model(self, version: str) -> None:
        self._bucket.remove(f"models/{version}.model")
        super().remove_model(version)

    def keep_model(self, version: str, data: bytes) -> None:
        super().keep_model(version, data)
        self._bucket.put(f"models/{version}.model", data)

    def model(self, version: str) -> Path:
        path = super().model(version)
        if not path.exists():
            with suppress(FileNotFoundError):  # whoever opens it finds that out
                super().keep_model(version, self._bucket.get(f"models/{version}.model"))
        return path

    def erasure_keys(self) -> list[bytes]:
        self._outages.require()
        return [self._bucket.get(name) for name in self._bucket.keys(f"{ERASURE_KEYS}/")]

    def keep_erasure_key(self, key: bytes) -> None:
        self._bucket.put(erasure_key_name(key), key)

    @contextmanager
    def _claimed(self) -> Iterator[int]:
        claim = 1 << 62 | secrets.randbits(62)
        holder = self._engine.connect()
        try:
            # With no parameters: they would keep a snapshot open, and with it erased rows.
            holder.exec_driver_sql(
                "SET LOCAL idle_in_transaction_session_timeout = 0;"
                f"SELECT pg_advisory_xact_lock({claim})"
            )
            yield claim
        finally:
            with suppress(Unavailable):  # the lock has gone with the connection
                holder.rollback()
            holder.close()

    def _confirm(
        self, every: Collection[str], claim: int, db: Session, only: Collection[str] | None = None
    ) -> None:
        capture_ids = every if only is None else only
        kept = set(db.scalars(_kept(capture_ids)))
        ours = delete(LooseFile).filter_by(claim=claim).where(_among(LooseFile.capture_id, kept))
        if len(db.scalars(ours.returning(LooseFile.capture_id)).all()) < len(kept):
            raise Unavailable("database", "the connection was lost during an upload")
        if gone := [{"capture_id": key} for key in capture_ids if key not in kept]:
            db.execute(insert(LooseFile).on_conflict_do_nothing(), gone)


def _kept(capture_ids: Collection[str]) -> Any:
    return select(Capture.id).where(_among(Capture.id, capture_ids), Capture.sha256.is_not(None))


def _among(column: Any, values: Collection[str]) -> Any:
    """As one parameter: an import can have more captures than a statement may have of those."""
    return column == any_(literal(list(values), ARRAY(String)))
