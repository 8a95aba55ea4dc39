"""From arriving frames to a durable capture."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

from sqlalchemy.orm import Session

from acquisition.capture.writer import Writer
from acquisition.collection.labels import Labels
from acquisition.recording.frames import LiveRecording
from acquisition.recording.header import Header
from acquisition.storage.checksums import GrowingChecksums
from acquisition.storage.files import Confirm
from acquisition.storage.store import Store, full_disk_named
from acquisition.storage.tables import Capture
from devices.camera import Frame
from devices.sequence import Slot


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
        self._checksums = GrowingChecksums(self._draft)
        self._confirm = confirm
        self._sealing: list[Future[dict[str, Any]]] = []

    def receive(self, frames: Iterable[tuple[Slot, Frame]]) -> None:
        if not self._confirm:
            for slot, frame in frames:
                self.recording.add(slot, frame)
            return
        self._draft.touch(mode=0o600)
        with ExitStack() as unfinished:
            files = self._store.files
            writer = unfinished.enter_context(Writer(self._draft, self._header, files.keeps_drafts))
            files.upload_early(self._header.id, lambda: writer.settled)
            for slot, frame in frames:
                self.recording.add(slot, frame)
                writer.add(slot, frame)
                self._checksums.advance(writer.settled)
                if writer.complete:  # while the run ends, and the box takes its last look
                    closing = self._background.submit(unfinished.pop_all().close)
                    steps = self._publish, self._finish_checksums
                    self._sealing = [self._background.submit(step, closing) for step in steps]

    def commit(
        self, labels: Labels, also: Callable[[Session], None] | None = None, **columns: Any
    ) -> Capture:
        """Build and store the row, once the file is durable. `also` runs in its transaction."""
        header = self._header
        columns = {"simulated": header.origin == "simulated", "size_bytes": 0} | columns
        for step in self._sealing:
            columns |= step.result()
        with self._store.writing() as db:
            if also:
                also(db)
            row = Capture(
                id=header.id,
                created_at=header.created_at,
                origin=header.origin,
                sequence=header.sequence_name,
                channels={name: info.shape[0] for name, info in header.channels.items()},
                calibration=header.calibration and header.calibration.id,
                # In this transaction, as the subject may have been erased since the start.
                **labels.for_new_capture(db),
                **columns,
            )
            db.add(row)
            if self._confirm:
                self._confirm(db)
        return row

    def _publish(self, closing: Future[None]) -> dict[str, Any]:
        closing.result()
        self._store.files.publish(self._header.id)
        return {"size_bytes": self._draft.stat().st_size}

    def _finish_checksums(self, closing: Future[None]) -> dict[str, Any]:
        closing.result()
        return self._checksums.finish()


@contextmanager
def open_sink(store: Store, header: Header, keep: bool = True) -> Iterator[Sink]:
    """Unless `keep`, no frame touches the disk."""
    changing = store.files.changing(header.id) if keep else nullcontext()
    with full_disk_named(), changing as confirm, ThreadPoolExecutor(2) as background:
        sink = Sink(store, header, background, confirm)
        try:
            yield sink
        finally:
            sink.recording.end()
