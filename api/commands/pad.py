"""`swirbox pad`: train, score and evaluate presentation attack detectors."""

import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from api.commands.common import Config, Json, data_dir_of, print_json, track

if TYPE_CHECKING:
    from pad.sample import Example

app = typer.Typer(help="Train, score and evaluate PAD models.", no_args_is_help=True)

Data = Annotated[
    Path | None,
    typer.Option(
        help="A data directory, an export, NumPy arrays or a folder of images, in place of the "
        "configuration's data directory."
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", help="KEY=VALUE, or KIND.KEY=VALUE for one kind. Repeat for more."),
]
Seed = Annotated[int, typer.Option(min=0, help="For the splits and the training.")]
Bpcer = Annotated[
    float | None,
    typer.Option(
        help="The fraction of bona fide presentations that the threshold is to reject. "
        "By default it lies at the equal error point, or at 0.01 for a one-class model."
    ),
]
NewBpcer = Annotated[
    float | None, typer.Option(help="The fraction of bona fide presentations to reject.")
]
Apcer = Annotated[
    float | None,
    typer.Option(
        help="The fraction of the worst species' attacks to accept. With neither this nor "
        "--bpcer, the threshold lies at the equal error point."
    ),
]
Out = Annotated[Path, typer.Option(dir_okay=False, help="The model file to write.")]
Where = Annotated[
    list[str] | None,
    typer.Option(
        help="Only the examples with KEY=A,B or KEY!=A,B or KEY>=A. Repeat for more. The keys are "
        "subject, finger, session, site, instrument, label, species, group, condition, sequence, "
        "calibration, date, origin, id, sensor, and any attribute."
    ),
]
Subject = Annotated[
    str | None,
    typer.Option(
        help="A regular expression for the part of an image's name that tells its subject. "
        "By default, up to the end of the first number."
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(help="Run on the Dask cluster at this address, as tcp://HOST:8786.")
]
Count = Annotated[
    int | None,
    typer.Option(
        "--workers", min=1, max=1024, help="The most local processes to use; by default one a core."
    ),
]


def say(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr)


@app.command("list")
def list_kinds(as_json: Json = False) -> None:
    """List the kinds of model and their settings."""
    from pad.settings import catalogue

    entries = catalogue()
    if as_json:
        return print_json(entries)
    for entry in entries:
        settings = " ".join(f"{key}={value}" for key, value in entry["settings"].items())
        print(f"{entry['name']:18}{entry['error'] or settings}")


@app.command()
def train(
    kind: str,
    out: Out,
    data: Data = None,
    config: Config = None,
    where: Where = None,
    settings: Settings = None,
    seed: Seed = 0,
    bpcer: Bpcer = None,
    folds: Annotated[
        int | None,
        typer.Option(min=1, max=20, help="Set the threshold out of fold; 1 holds a fifth out."),
    ] = None,
    subject: Subject = None,
    scheduler: Scheduler = None,
    count: Count = None,
    as_json: Json = False,
) -> None:
    """Train a model. Run it again to resume after an interruption."""
    from pad import training
    from pad.kinds.fusion import settings_with_members
    from swirbox.workers import Workers

    data, chosen = _data(data, config), settings_with_members(settings or [], [kind])[kind]
    examples, notes = _half(data, subject, where, "train")
    workdir = out.with_name(f".{out.name}.work")
    workdir.mkdir(parents=True, exist_ok=True)  # so an unwritable place fails before the training
    try:
        with Workers.open(scheduler, count) as workers:
            detector = training.train(
                kind, examples, chosen, seed=seed, bpcer=bpcer, folds=folds,
                source=_source(data, where), notes=notes, workdir=workdir, track=track,
                workers=workers,
            )  # fmt: skip
        detector.save(out)
        shutil.rmtree(workdir)
    finally:
        for folder in sorted([*workdir.rglob("*"), workdir], reverse=True):
            with suppress(OSError):
                folder.rmdir()  # only where there is nothing to resume from
    card = detector.card
    if as_json:
        return print_json({"version": detector.version, **card.model_dump()})
    print(f"Wrote {out}: {kind} {detector.version}, from {' and '.join(card.origins)} data.")
    print(f"Its {card.validation['method']} scores, on which the threshold was set:")
    print_metrics(card.validation, card.origins)
    say(*(note for note in card.notes if note not in notes))


@app.command()
def score(
    model: Path,
    out: Annotated[Path, typer.Option(dir_okay=False, help="The score file to write.")],
    data: Data = None,
    config: Config = None,
    where: Where = None,
    subject: Subject = None,
    scheduler: Scheduler = None,
    count: Count = None,
    as_json: Json = False,
) -> None:
    """Score labelled data, and write a bob.pad score file."""
    from pad.detector import Detector
    from pad.metrics.rates import caveats
    from pad.scoring import score_data
    from swirbox.files import write_whole
    from swirbox.workers import Workers

    detector = Detector.load(model)
    examples, notes = _half(_data(data, config), subject, where, "test")
    out.parent.mkdir(parents=True, exist_ok=True)
    with Workers.open(scheduler, count) as workers:
        scores, no_response, warnings = score_data(detector, examples, track, workers)
    write_whole(out, scores.to_csv())
    origins = sorted({example.origin for example in examples})
    warnings += caveats([*origins, *detector.card.origins])
    threshold = detector.card.threshold
    if as_json:
        found = {"origins": origins, "no_response": no_response, "warnings": notes + warnings}
        return print_json({"rows": len(examples), "threshold": threshold, **found})
    say(*(f"No response for {name}: {why}" for name, why in no_response.items()), *warnings)
    print(f"Wrote {len(examples)} rows, {len(no_response)} of them non-responses. Next:")
    print(f"  swirbox pad metrics {out} --threshold {threshold!r}")


@app.command()
def threshold(
    model: Path,
    out: Out,
    data: Data = None,
    config: Config = None,
    bpcer: NewBpcer = None,
    apcer: Apcer = None,
    where: Where = None,
    subject: Subject = None,
    scheduler: Scheduler = None,
    count: Count = None,
    as_json: Json = False,
) -> None:
    """Write a model with a new threshold, from the subjects whom it was not fitted on."""
    from acquisition import dataset
    from pad.detector import Detector
    from pad.thresholds import Aim
    from pad.training import set_threshold
    from swirbox.workers import Workers

    aim, detector = Aim(bpcer, apcer), Detector.load(model)
    examples, _ = _half(data := _data(data, config), subject, where, "train")
    whole = dataset.examples(data, say=len) if where and examples[0].vetted else []
    with Workers.open(scheduler, count) as workers:
        revised = set_threshold(detector, examples, aim, track, workers, whole)
    revised.save(out)
    card = revised.card
    if as_json:
        return print_json({"version": revised.version, **card.model_dump()})
    print(f"Wrote {out}: {card.kind} {revised.version}, with its threshold at {aim}:")
    print_metrics(card.validation, card.origins)


@app.command()
def metrics(
    csv: Path,
    threshold: Annotated[float | None, typer.Option(help="The lowest bona fide score.")] = None,
    as_json: Json = False,
) -> None:
    """Give the ISO/IEC 30107-3 error rates of a score file."""
    from pad.metrics.rates import measure
    from pad.metrics.scores import Scores

    scores, notes = Scores.load(csv).fair()
    result = measure(scores, threshold)
    result["warnings"] += notes
    print_json(result) if as_json else print_metrics(result)


@app.command()
def evaluate(
    data: Data = None,
    config: Config = None,
    out: Annotated[
        Path, typer.Option(file_okay=False, help="The folder for the report, scores and models.")
    ] = Path("evaluation"),
    protocol: Annotated[
        str | None,
        typer.Option(
            help="leave-one-group-out (the default on the box's species), all-materials (on "
            "others), known-material, unknown-material, cross-sensor or cross-database."
        ),
    ] = None,
    test: Annotated[Path | None, typer.Option(help="Test on this; else --data is split.")] = None,
    where: Where = None,
    test_where: Annotated[
        list[str] | None,
        typer.Option(help="Test on the examples that this chooses, from --test or else --data."),
    ] = None,
    partition_files: Annotated[
        list[Path] | None,
        typer.Option(
            "--partition-file",
            help="A data set's own table of train, valid and test. Repeat for more partitions.",
        ),
    ] = None,
    models: Annotated[
        list[str] | None, typer.Option("--models", "--model", help="Kinds; else the paper's.")
    ] = None,
    partitions: Annotated[
        list[str] | None, typer.Option("--partitions", "--partition", help="Only these.")
    ] = None,
    settings: Settings = None,
    sweep: Annotated[
        str | None, typer.Option(help="A row for each value, as in k=256,512,1024,2048.")
    ] = None,
    unknown: Annotated[
        list[str] | None, typer.Option(help="The materials that unknown-material leaves out.")
    ] = None,
    pool_attacks: Annotated[
        bool, typer.Option("--pool-attacks", help="Split attacks whoever presented them.")
    ] = False,
    controls: Annotated[bool, typer.Option(help="Run the background control on images.")] = True,
    pictures: Annotated[bool, typer.Option(help="Show fingers in the report.")] = True,
    seed: Seed = 0,
    bpcer: Bpcer = None,
    subject: Subject = None,
    scheduler: Scheduler = None,
    count: Count = None,
    as_json: Json = False,
) -> None:
    """Train and test under a protocol, and write the report. Run it again to resume."""
    from pad.evaluation.plan import default_protocol, lay_out, plan_rows
    from pad.evaluation.study import run_study, summary
    from pad.training import Recipe
    from swirbox.workers import Workers

    examples, notes = _open(data := _data(data, config), subject, where)
    test, test_where = test or (data if test_where else None), test_where or where
    tested, test_notes = _open(test, subject, test_where) if test else (None, [])
    protocol = protocol or default_protocol(examples, bool(test), bool(unknown), partition_files)
    common = Recipe("", seed=seed, bpcer=bpcer, source=_source(data, where))
    rows = plan_rows(protocol, _listed(models), settings or [], sweep, common, examples)
    with Workers.open(scheduler, count) as workers:
        layout = lay_out(
            protocol, examples, tested, seed=seed, unknown=_listed(unknown),
            pool_attacks=pool_attacks, only=_listed(partitions), files=partition_files or [],
            track=track, workers=workers,
        )  # fmt: skip
        say(*layout.data["warnings"])  # before hours of training
        said = layout.data["warnings"] = [*notes, *test_notes, *layout.data["warnings"]]
        layout.data["test_source"] = test and _source(test, test_where)
        findings = run_study(
            protocol, rows, layout, out,
            controls=controls, pictures=pictures, track=track, say=say, workers=workers,
        )  # fmt: skip
    gaps = [model["gap"] for found in findings["partitions"] for model in found["models"].values()]
    if all(gaps):
        raise ValueError(f"no model has a result; the first reason: {gaps[0]}")
    say(*(line for line in findings["warnings"] if line not in said))
    say(f"The report is {out / 'report.html'}")
    print_json(findings) if as_json else print(summary(findings))


def _listed(values: list[str] | None) -> list[str]:
    """An option may be repeated, or hold several values with commas."""
    names = (name.strip().lower() for value in values or [] for name in value.split(","))
    return list(dict.fromkeys(filter(None, names)))


def _data(data: Path | None, config: Path | None) -> Path:
    if not (data or config):
        raise typer.BadParameter("give --data PATH, or --config FILE for a station's store")
    return data or data_dir_of(config, None)


def _open(
    data: Path, subject: str | None, where: list[str] | None
) -> tuple[Sequence["Example"], list[str]]:
    """The examples, and what has been said of those left out."""
    from acquisition.dataset import open_examples

    notes: list[str] = []
    try:
        return open_examples(data, subject, where or [], notes.append), notes
    finally:
        say(*notes)


def _half(
    data: Path, subject: str | None, where: list[str] | None, which: str
) -> tuple[Sequence["Example"], list[str]]:
    from pad.data.images import half

    examples, notes = _open(data, subject, where)
    if len(part := half(examples, which)) < len(examples):
        say(f"{data} has training and test folders: using the {len(part)} {which} images.")
    return part, notes


def _source(data: Path, where: list[str] | None) -> str:
    """Without the clauses' values, which may be people's codes: a card outlives their erasure."""
    from pad.data.where import keys_in

    keys = ", ".join(sorted(keys_in(where or [])))
    return data.resolve().name + (f", chosen by {keys}" if keys else "")


def print_metrics(result: dict[str, Any], origins: Sequence[str] = ()) -> None:
    from pad.metrics.rates import TITLES, caveats, percent

    def row(title: str, rate: float | None, interval: Any, counts: Any = None) -> None:
        if rate is not None:
            span = " to ".join(map(percent, interval)) if interval else ""
            tally = counts and f"{counts['errors']} of {counts['total'] - counts['no_response']}"
            print(f"{title:38}{percent(rate):>8}{span:>21}  {tally or ''}".rstrip())

    counts, intervals = result["counts"], result["intervals"]
    print(f"{'Threshold ' + format(result['threshold'], '.6g'):38}{'Rate':>8}{'95% interval':>21}")
    tallies = {"apcer_pooled": counts["attacks"], "bpcer": counts["bona_fide"]}
    for key, title in TITLES.items():
        row(title, result[key], intervals.get(key), tallies.get(key))
        for name, rate in result["apcer_by_species"].items() if key == "apcer" else ():
            row(f"  {name}", rate, intervals["apcer_by_species"][name], counts["by_species"][name])
    say(*result["warnings"], *result.get("cautions", []), *caveats(origins))
