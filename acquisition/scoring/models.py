"""The models installed in a store: one decides, others may run in its shadow."""

import logging
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from sqlalchemy import select, update

from acquisition.capturefile import CaptureFile
from acquisition.scoring.decision import PendingVerdict, Scorer, Verdict
from acquisition.storage.store import Store, full_disk_named
from acquisition.storage.tables import Capture, InstalledModel, Score
from pad.detector import Detector
from pad.sample import Sample
from swirbox.errors import NotFound, Refusal

ModelRole = Literal["deciding", "shadow", "idle"]

RESCORE_TIMEOUT_S = 60.0

log = logging.getLogger(__name__)


def keep_scores(store: Store, capture: Capture, verdicts: Sequence[Verdict]) -> None:
    with store.writing() as db:
        if db.get(Capture, capture.number):  # it may have been erased meanwhile
            for score in filter(None, (verdict.score for verdict in verdicts)):
                score.capture_id = capture.id
                # One that it gave before stands; a failure to give one is tried again.
                old = db.get(Score, (capture.id, score.version))
                if not old or (old.score is None and not old.deciding):
                    db.merge(score)


class Models:
    """Those in use are loaded beforehand, so that no capture waits for one."""

    def __init__(self, store: Store, load: bool = True) -> None:
        self.deciding: Scorer | None = None
        self.shadows: list[Scorer] = []
        self._store = store
        self._roles: dict[str, str] = {}
        self._lock = threading.Lock()
        if load:
            self._load_those_in_use({})

    def listing(self) -> Sequence[InstalledModel]:
        with self._store.reading() as db:
            return db.scalars(select(InstalledModel).order_by(InstalledModel.created_at)).all()

    def install(self, data: bytes) -> InstalledModel:
        """Keep a model file, idle. Installing it again changes nothing."""
        try:
            detector = Detector.from_bytes(data)
        except ValueError as error:
            raise Refusal("bad_model", str(error)) from None
        with self._lock:
            with full_disk_named():
                self._store.files.keep_model(detector.version, data)
            with self._store.writing() as db:
                if not (row := db.get(InstalledModel, detector.version)):
                    card = detector.card.model_dump(mode="json")
                    db.add(row := InstalledModel(version=detector.version, role="idle", card=card))
        return row

    def assign(self, version: str, role: ModelRole) -> InstalledModel:
        with self._lock:
            # Loaded first: one that cannot be must not unseat one that works.
            loaded = {} if role == "idle" else {version: self.scorer(version)}
            with self._store.writing() as db:
                if not (row := db.get(InstalledModel, version)):
                    raise NotFound("model", version)
                if role == "deciding":
                    db.execute(update(InstalledModel).filter_by(role=role).values(role="idle"))
                row.role = role
            self._load_those_in_use(loaded)
        return row

    def refresh(self) -> None:
        """Follow what an admin has assigned through another station."""
        if self._in_use() != self._roles:
            with self._lock:
                self._load_those_in_use({})

    def scorer(self, version: str) -> Scorer:
        for scorer in filter(None, [self.deciding, *self.shadows]):
            if scorer.detector.version == version:
                return scorer
        if version not in (row.version for row in self.listing()):
            raise NotFound("model", version)
        with full_disk_named():
            path = self._store.files.model(version)
        try:
            detector = Detector.load(path)
        except Exception as error:  # a plug-in's code runs here
            raise Refusal("bad_model", f"model {version} cannot be loaded: {error}") from error
        if detector.version != version:
            raise Refusal("bad_model", f"the file of model {version} has been changed")
        return Scorer(detector)

    def verdicts(
        self, capture: Capture, sample: Sample, scorers: Sequence[Scorer | None]
    ) -> list[Verdict]:
        """What each would decide today. A capture that was a bad one then still is."""
        pending = (PendingVerdict(scorer, sample, capture.simulated) for scorer in scorers)
        return [verdict.verdict(not capture.quality, RESCORE_TIMEOUT_S) for verdict in pending]

    def rescore(self, capture: Capture, scorers: Sequence[Scorer]) -> None:
        """Add these models' scores to a stored capture. Its own decision stays as it was given."""
        sample = CaptureFile(self._store.files.path(capture.id)).sample()
        keep_scores(self._store, capture, self.verdicts(capture, sample, scorers))

    def files(self) -> list[Path]:
        return [self._store.files.model(row.version) for row in self.listing()]

    def _in_use(self) -> dict[str, str]:
        query = select(InstalledModel.version, InstalledModel.role)
        query = query.where(InstalledModel.role != "idle").order_by(InstalledModel.created_at)
        with self._store.reading() as db:
            return {row.version: row.role for row in db.execute(query)}

    def _load_those_in_use(self, loaded: dict[str, Scorer]) -> None:
        in_use: dict[str, list[Scorer]] = {"deciding": [], "shadow": []}
        for version, role in (roles := self._in_use()).items():
            try:
                in_use[role].append(loaded.get(version) or self.scorer(version))
            except Refusal as error:  # captures go on, undecided
                log.error("%s", error)
        self.deciding, self.shadows = next(iter(in_use["deciding"]), None), in_use["shadow"]
        self._roles = roles
