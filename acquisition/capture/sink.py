"""From arriving frames to a durable capture."""

import hashlib
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Any

from sqlalchemy import select

from acquisition.capturefile import Writer
from acquisition.collection.labels import Labels
from acquisition.recording.frames import LiveRecording
from acquisition.recording.header import Header
from acquisition.storage.files import Confirm, crc32
from acquisition.storage.store import Store, full_disk_named
from acquisition.storage.tables import Capture
from devices.camera import Frame
from devices.sequence import Slot
from swirbox.errors import Refusal


class Sink:
    """`receive`, then `commit`. A capture that is not committed leaves nothing behind."""

    def __init__(
        self, store: Store, header: Header, background: ThreadPoolExecutor, confirm: Confirm | None
    ) -> None:
        self.recording = LiveRecording(header)
        self._store = store
        self._header = header
        self._background = background
        self._draft = store.files.draft(header.id)
        self._confirm = confirm
        self._keep = confirm is not None
        self._sealed: Future[dict[str, Any]]

    def receive(self, frames: Iterable[tuple[Slot, Frame]]) -> None:
        if not self._keep:
            for slot, frame in frames:
                self.recording.add(slot, frame)
            return
        self._draft.touch(mode=0o600)
        with Writer(self._draft, self._header) as writer:
            for slot, frame in frames:
                self.recording.add(slot, frame)
                writer.add(slot, frame)
        self._sealed = self._background.submit(self._seal)

    def row(self, **columns: object) -> Capture:
        """The capture's row, once its file is durable."""
        header = self._header
        return Capture(
            id=header.id,
            created_at=header.created_at,
            origin=header.origin,
            simulated=header.origin == "simulated",
            sequence=header.sequence_name,
            channels={name: info.shape[0] for name, info in header.channels.items()},
            calibration=header.calibration and header.calibration.id,
            **(self._sealed.result() if self._keep else {"size_bytes": 0}),
            **columns,
        )

    def commit(self, row: Capture, labels: Labels) -> Capture:
        if row.kiosk and self._keep:
            row.kiosk_frames_since = row.created_at
        with self._store.writing() as db:
            # Checked in this transaction, as the subject may have been erased since the start.
            for column, value in labels.columns(db).items():
                setattr(row, column, value)
            key = {"token_id": row.token_id, "idempotency_key": row.idempotency_key}
            if row.idempotency_key and db.scalar(select(Capture.id).filter_by(**key)):
                raise Refusal("key_reused", "another station has answered this Idempotency-Key")
            db.add(row)
            if self._confirm:
                self._confirm(db)
        return row

    def _seal(self) -> dict[str, Any]:
        self._store.files.publish(self._header.id)
        digest = hashlib.sha256()
        crc = crc32(self._draft, digest.update)
        return {
            "sha256": digest.hexdigest(),
            "crc32": crc,
            "size_bytes": self._draft.stat().st_size,
        }


@contextmanager
def open_sink(store: Store, header: Header, keep: bool = True) -> Iterator[Sink]:
    """Unless `keep`, no frame touches the disk."""
    changing = store.files.changing(header.id) if keep else nullcontext()
    with full_disk_named(), changing as confirm, ThreadPoolExecutor(1) as background:
        sink = Sink(store, header, background, confirm)
        try:
            yield sink
        finally:
            sink.recording.end()
