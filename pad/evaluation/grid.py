"""Every model on every partition. Finished work is kept on disk, and is not done again."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock

from pad.data.splits import census
from pad.detector import Detector
from pad.evaluation.plan import Row
from pad.evaluation.protocols import Examples, Partition
from pad.kinds.fusion import Fusion, FusionSettings, fuse
from pad.metrics.scores import Scores
from pad.model import Training, model_class
from pad.modelfile import Card
from pad.sample import Example
from pad.scoring import Outcome, labelled, score_examples
from pad.training import Recipe, detector_of, finish, fit, held_out_scores
from swirbox.errors import OutOfReach
from swirbox.files import write_whole
from swirbox.progress import Track, untracked
from swirbox.workers import HERE, Workers
from swirbox.workers.payload import as_in_a_worker


@dataclass(frozen=True)
class Job:
    """One model to train, and all that the partitions which share it want scored."""

    key: str
    recipe: Recipe
    training: Examples
    validation: Examples
    to_score: dict[str, Example] = field(default_factory=dict)  # by id


@dataclass(frozen=True)
class Cell:
    file: Path
    card: Card
    version: str
    channels: list[str]
    outcomes: dict[str, Outcome]  # by id

    def scores(self, examples: Examples) -> Scores:
        return labelled(examples, (self.outcomes[example.id] for example in examples))


@dataclass(frozen=True)
class Gap:
    reason: str


Grid = dict[tuple[str, str], Cell | Gap]  # by partition and row


def _cell(file: Path, detector: Detector, outcomes: dict[str, Outcome]) -> Cell:
    return Cell(file, detector.card, detector.version, list(detector.model.needs), outcomes)


def _gap(error: Exception) -> Gap:
    expected = isinstance(error, ValueError | OSError)
    return Gap(str(error) if expected else f"{type(error).__name__}: {error}")


def _run_jobs(
    jobs: Sequence[Job], workdir: Path, track: Track, workers: Workers
) -> Iterator[Cell | Gap]:
    """A job to each worker; or, with too few slow ones, in turn, sharing out their examples."""
    workdir.mkdir(parents=True, exist_ok=True)  # a worker that does not see it writes nothing
    slow = sum(not model_class(job.recipe.kind).quick for job in jobs)
    if workers.alone or slow < 2:
        return map(partial(_run_job, workdir, track, workers), jobs)
    return workers.map(partial(_run_job, workdir, untracked, HERE), jobs, long=True)


def _run_job(workdir: Path, track: Track, workers: Workers, job: Job) -> Cell | Gap:
    try:
        # A Dask worker goes on with its job when the study is interrupted and begun again.
        with FileLock(workdir / f"{job.key}.lock"), as_in_a_worker():
            return _train_and_score(job, workdir, track, workers)
    except OutOfReach:
        raise
    except Exception as error:  # one model's trouble is not to end a day's work on the others
        return _gap(error)


def _train_and_score(job: Job, workdir: Path, track: Track, workers: Workers) -> Cell:
    file = workdir.parent / "models" / f"{job.key}.model"
    memo = workdir / f"{job.key}.scores.json"
    known: dict[str, Outcome] = {}

    def outcomes(examples: Examples) -> list[Outcome]:
        # A non-response is asked again after an interruption: its file may have been mended.
        new = [example for example in examples if example.id + example.stamp not in known]
        scored = score_examples(detector, new, track, workers)
        for example, outcome in zip(new, scored, strict=True):
            known[example.id + example.stamp] = outcome
        answered = {name: astuple(found) for name, found in known.items() if not found.reason}
        write_whole(memo, json.dumps(answered).encode())
        return [known[example.id + example.stamp] for example in examples]

    if file.exists():
        detector = Detector.load(file)
        if memo.exists():
            known = {name: Outcome(*found) for name, found in json.loads(memo.read_text()).items()}
    else:
        detector = fit(job.recipe, job.training, job.validation, workdir, track, workers)
        held_out = held_out_scores(job.validation, outcomes(job.validation))
        detector = finish(job.recipe, detector, held_out, "held-out")
        detector.save(file)
        (workdir / f"{job.key}.fitted").unlink()
    scored = outcomes(list(job.to_score.values()))
    return _cell(file, detector, dict(zip(job.to_score, scored, strict=True)))


def _fused(row: Row, partition: Partition, grid: Grid, folder: Path) -> Cell | Gap:
    """From its members' files and scores: nothing is trained or read again."""
    members = []
    for name in row.members:
        if isinstance(member := grid[partition.name, name], Gap):
            return Gap(f"its member {name} is missing: {member.reason}")
        members.append(member)
    examples = [*partition.validation, *partition.test]
    scores = np.array([member.scores(examples).values for member in members]).T
    held_out = len(partition.validation)
    training = Training(partition.training, partition.validation, folder)
    try:
        settings = FusionSettings.model_validate(row.recipe.settings)
        parts = [Detector.load(member.file) for member in members]
        weights = fuse(settings, parts, scores[:held_out], training)
        detector = detector_of(row.recipe, training, weights)
        assert isinstance(detector.model, Fusion)
        fused = detector.model.combine(scores)
        validation = Scores.of(partition.validation, fused[:held_out])
        detector = finish(row.recipe, detector, validation, "held-out")
        key = row.recipe.key(partition.training, partition.validation)
        detector.save(file := folder / "models" / f"{key}.model")
    except (ValueError, OSError) as error:
        return _gap(error)
    outcomes = {}
    for example, score in zip(examples, fused.tolist(), strict=True):
        own = [member.outcomes[example.id] for member in members]
        reason = next((outcome.reason for outcome in own if outcome.reason), None)
        outcomes[example.id] = Outcome(score, reason, sum(outcome.seconds for outcome in own))
    return _cell(file, detector, outcomes)


def run_grid(
    rows: Sequence[Row],
    partitions: Sequence[Partition],
    folder: Path,
    track: Track = untracked,
    say: Callable[[str], None] = lambda line: None,
    workers: Workers = HERE,
) -> Grid:
    grid: Grid = {}
    jobs: dict[str, Job] = {}
    places: dict[str, list[tuple[str, str]]] = {}
    for partition in partitions:
        if not (has := census(partition.test))["bona_fide"] or not has["attacks"]:
            gap = Gap(f"the test has no {'attacks' if has['bona_fide'] else 'bona fide examples'}")
            grid |= {(partition.name, row.name): gap for row in rows}
            say(f"Skipping {partition.name}: {gap.reason}")
            continue
        for row in rows:
            if not row.members:
                # Partitions that differ only in their attacks share a one-class model.
                data = [row.recipe.relevant(p) for p in (partition.training, partition.validation)]
                key = row.recipe.key(*data)
                job = jobs.setdefault(key, Job(key, row.recipe, data[0], data[1]))
                job.to_score.update({e.id: e for e in [*partition.validation, *partition.test]})
                places.setdefault(key, []).append((partition.name, row.name))

    results = _run_jobs(list(jobs.values()), folder / "work", track, workers)
    for number, key in enumerate(jobs, 1):
        names = ", ".join(partition for partition, _ in places[key])
        say(f"[{number}/{len(jobs)}] {places[key][0][1]} on {names}")
        grid |= dict.fromkeys(places[key], result := next(results))
        if isinstance(result, Gap):
            say(f"  not trained: {result.reason}")
    for partition in partitions:
        for row in rows:
            if (partition.name, row.name) not in grid:
                grid[partition.name, row.name] = fused = _fused(row, partition, grid, folder)
                if isinstance(fused, Gap):
                    say(f"{row.name} on {partition.name} not made: {fused.reason}")
    return grid
