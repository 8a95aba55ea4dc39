"""The models installed in a store: one decides, others may run in its shadow."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from sqlalchemy import select, update

from acquisition.recording.header import Header
from acquisition.scoring import trial
from acquisition.scoring.decision import PendingVerdict, Scorer, Verdict
from acquisition.storage.store import Store, full_disk_named, row_of
from acquisition.storage.tables import Capture, InstalledModel, Score
from pad.modelfile import ModelFile
from pad.sample import Sample
from pad.supervised import HUNG_S, Failure
from pad.thresholds import flaw
from swirbox.errors import Conflict, Refusal

ModelRole = Literal["deciding", "shadow", "idle"]

MAX_WAITING = 8  # captures held in memory for the shadow models
RETRY_SHARE = 0.05  # of the time, at most, goes on a model that keeps failing to load

log = logging.getLogger(__name__)


def keep_scores(store: Store, capture_id: str, verdicts: Sequence[Verdict]) -> None:
    with store.writing() as db:
        if db.scalar(select(Capture.id).filter_by(id=capture_id)):  # it may have been erased
            for score in filter(None, (verdict.score for verdict in verdicts)):
                score.capture_id = capture_id
                # One that it gave before stands; a failure to give one is tried again.
                old = db.get(Score, (capture_id, score.version))
                if not old or (old.score is None and not old.deciding):
                    db.merge(score)


class Models:
    """Those in use are started beforehand, so that no capture waits for one."""

    def __init__(self, store: Store, load: bool = True) -> None:
        """Without `load`, none is started: enough to manage them, but not to judge."""
        self.deciding: Scorer | None = None
        self.shadows: list[Scorer] = []
        self.fault: str | None = None  # why the model that should decide cannot
        self.box: Callable[[], Header | None] = lambda: None  # a capture's header, as of now
        self._store, self._load = store, load
        self._roles: dict[str, str] = {}
        self._faults: dict[str, str] = {}  # by version
        self._retry_s = 0.0
        self._lock = threading.Lock()
        self._shadowing = ThreadPoolExecutor(1, "shadow")
        self._waiting = threading.Semaphore(MAX_WAITING)
        self._start_those_in_use()

    def close(self) -> None:
        self._load, self.deciding, self.shadows = False, None, []  # their processes end with them
        self._shadowing.shutdown(cancel_futures=True)

    @property
    def needs(self) -> dict[str, int]:
        """The frames of each channel that the models in use read."""
        needs = [scorer.needs for scorer in self._in_use()]
        return {name: max(n.get(name, 0) for n in needs) for own in needs for name in own}

    def listing(self) -> Sequence[InstalledModel]:
        with self._store.reading() as db:
            return db.scalars(select(InstalledModel).order_by(InstalledModel.created_at)).all()

    def problem(self, version: str) -> str | None:
        """Why a model that is in use gives this box's captures no score."""
        scorer, box = self._started(version), self.box()
        return self._faults.get(version) or (trial.misfit(scorer, box) if scorer and box else None)

    def file(self, version: str) -> ModelFile:
        if scorer := self._started(version):
            return scorer.file
        self._store.get(InstalledModel, version)
        with full_disk_named():
            path = self._store.files.model(version)
        try:
            file = ModelFile.load(path)
        except (OSError, ValueError) as error:
            raise _unusable(version, error) from error
        if file.version != version:
            raise _unusable(version, "its file has been changed")
        return file

    def install(self, data: bytes, role: ModelRole | None = None) -> InstalledModel:
        """Keep a model file, idle. Installing it again changes nothing but a damaged copy.

        Given a `role`, it must load here, and a new one takes that role without a trial.
        """
        try:
            scorer = Scorer(ModelFile.from_bytes(data))
        except ValueError as error:
            raise Refusal("bad_model", str(error)) from None
        if role and isinstance(failure := scorer.start(), Failure):
            raise Refusal("bad_model", f"not a usable model file: {failure.why}")
        with full_disk_named():
            self._store.files.keep_model(scorer.version, data)
        with self._store.writing() as db:
            if not (row := db.get(InstalledModel, scorer.version)):
                card = scorer.card.model_dump(mode="json")
                db.add(
                    row := InstalledModel(version=scorer.version, role=role or "idle", card=card)
                )
        self._start_those_in_use(scorer)
        return row

    def assign(self, version: str, role: ModelRole) -> InstalledModel:
        # Tried first: one that does not work must not unseat one that does.
        scorer = None if role == "idle" else self._start(version, role)
        if scorer and role == "deciding":
            trial.require_passed(scorer, self._store, self.box())
        with self._store.writing() as db:
            row = row_of(db, InstalledModel, version)
            if role == "deciding":
                db.execute(update(InstalledModel).filter_by(role=role).values(role="idle"))
            row.role = role
        self._start_those_in_use(scorer)
        return row

    def delete(self, version: str) -> None:
        """The scores that it gave stay with their captures."""
        with self._store.writing() as db:
            if (row := row_of(db, InstalledModel, version)).role == "deciding":
                message = f"model {version} decides: put another in charge first, or make it idle"
                raise Conflict("in_use", message)
            db.delete(row)
        self._store.files.remove_model(version)
        self._start_those_in_use()

    def refresh(self) -> None:
        """Follow what an admin has assigned elsewhere, and start again what is not running."""
        if self._assigned() != self._roles:
            self._start_those_in_use()
        stopped = self._faults or not all(scorer.running for scorer in self._in_use())
        if stopped and time.monotonic() > self._retry_s and not self._lock.locked():
            threading.Thread(target=self._start_those_in_use, daemon=True).start()

    def judge(self, sample: Sample, simulated: bool) -> PendingVerdict:
        return PendingVerdict(
            self.deciding, sample, simulated, deciding=True, unusable=bool(self.fault)
        )

    def shadow(self, capture: Capture, sample: Sample) -> None:
        """Add the shadow models' scores to a capture, in the background and from memory."""

        def score(scorers: Sequence[Scorer]) -> None:
            try:
                keep_scores(self._store, capture.id, self.verdicts(capture, sample, scorers))
            except Exception:
                log.exception("the shadow models did not score capture %s", capture.id)
            finally:
                self._waiting.release()

        if not (shadows := self.shadows):
            return
        if self._waiting.acquire(blocking=False):
            self._shadowing.submit(score, shadows)
        else:
            log.error("the shadow models are too slow, and do not score capture %s", capture.id)

    def verdicts(
        self, capture: Capture, sample: Sample, scorers: Sequence[Scorer | None]
    ) -> list[Verdict]:
        """What each would decide today. A capture that was a bad one then still is."""
        pending = (PendingVerdict(scorer, sample, capture.simulated) for scorer in scorers)
        return [verdict.verdict(capture.quality, HUNG_S) for verdict in pending]

    def _in_use(self) -> list[Scorer]:
        return list(filter(None, [self.deciding, *self.shadows]))

    def _started(self, version: str, *others: Scorer | None) -> Scorer | None:
        known = [*self._in_use(), *filter(None, others)]
        return next((scorer for scorer in known if scorer.version == version), None)

    def _assigned(self) -> dict[str, str]:
        query = select(InstalledModel.version, InstalledModel.role)
        query = query.where(InstalledModel.role != "idle").order_by(InstalledModel.created_at)
        with self._store.reading() as db:
            return {row.version: row.role for row in db.execute(query)}

    def _start(self, version: str, role: str, ready: Scorer | None = None) -> Scorer:
        scorer = self._started(version, ready) or Scorer(self.file(version))
        if role == "deciding" and (why := flaw(scorer.card.validation)):
            raise Refusal("bad_model", f"model {version} cannot decide, as {why}. Choose another")
        if isinstance(failure := scorer.start(), Failure):
            raise _unusable(version, failure.why)
        return scorer

    def _start_those_in_use(self, ready: Scorer | None = None) -> None:
        with self._lock:
            if not self._load:
                return
            began_s, faults, roles = time.monotonic(), {}, self._assigned()
            started: dict[str, list[Scorer]] = {"deciding": [], "shadow": []}
            for version, role in roles.items():
                try:
                    started[role].append(self._start(version, role, ready))
                except Refusal as error:  # captures go on, undecided
                    faults[version] = str(error)
                    if version not in self._faults:
                        log.error("%s", error)
            self.deciding, self.shadows = next(iter(started["deciding"]), None), started["shadow"]
            self.fault = next((why for v, why in faults.items() if roles[v] == "deciding"), None)
            self._roles, self._faults = roles, faults
            self._retry_s = began_s + bool(faults) * (time.monotonic() - began_s) / RETRY_SHARE


def _unusable(version: str, why: object) -> Refusal:
    remedy = "Install its file again, with any plug-in that it needs, or choose another model"
    return Refusal("bad_model", f"model {version} cannot be loaded: {why}. {remedy}")
