"""`swirbox pad`: train, score and evaluate presentation attack detectors."""

import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from api.commands.common import Json, print_json, track

if TYPE_CHECKING:
    from pad.sample import Example

app = typer.Typer(help="Train, score and evaluate PAD models.", no_args_is_help=True)

Data = Annotated[
    Path, typer.Option(help="A data directory, an export, NumPy arrays or a folder of images.")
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
    data: Data,
    out: Annotated[Path, typer.Option(dir_okay=False, help="The model file to write.")],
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

    chosen = settings_with_members(settings or [], [kind])[kind]
    examples = _half(data, subject, "train")
    workdir = out.with_name(f".{out.name}.work")
    workdir.mkdir(parents=True, exist_ok=True)  # so an unwritable place fails before the training
    try:
        with Workers.open(scheduler, count) as workers:
            detector = training.train(
                kind, examples, chosen, seed=seed, bpcer=bpcer, folds=folds,
                source=data.resolve().name, workdir=workdir, track=track, workers=workers,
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
    _print_metrics(card.validation)
    say(*card.notes, *training.caveats(card.origins))


@app.command()
def score(
    model: Path,
    data: Data,
    out: Annotated[Path, typer.Option(dir_okay=False, help="The score file to write.")],
    subject: Subject = None,
    scheduler: Scheduler = None,
    count: Count = None,
    as_json: Json = False,
) -> None:
    """Score labelled data, and write a bob.pad score file."""
    from pad.detector import Detector
    from pad.scoring import score_data
    from pad.training import caveats
    from swirbox.files import write_whole
    from swirbox.workers import Workers

    detector = Detector.load(model)
    examples = _half(data, subject, "test")
    out.parent.mkdir(parents=True, exist_ok=True)
    with Workers.open(scheduler, count) as workers:
        scores, no_response, warnings = score_data(detector, examples, track, workers)
    write_whole(out, scores.to_csv())
    origins = sorted({example.origin for example in examples})
    warnings += caveats([*origins, *detector.card.origins])
    threshold = detector.card.threshold
    if as_json:
        found = {"origins": origins, "no_response": no_response, "warnings": warnings}
        return print_json({"rows": len(examples), "threshold": threshold, **found})
    say(*(f"No response for {name}: {why}" for name, why in no_response.items()), *warnings)
    print(f"Wrote {len(examples)} rows, {len(no_response)} of them non-responses. Next:")
    print(f"  swirbox pad metrics {out} --threshold {threshold!r}")


@app.command()
def metrics(
    csv: Path,
    threshold: Annotated[float | None, typer.Option(help="The lowest bona fide score.")] = None,
    as_json: Json = False,
) -> None:
    """Give the ISO/IEC 30107-3 error rates of a score file."""
    from pad.metrics.rates import measure
    from pad.metrics.scores import Scores

    result = measure(Scores.load(csv), threshold)
    print_json(result) if as_json else _print_metrics(result)


@app.command()
def evaluate(
    data: Data,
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
    from acquisition.dataset import open_examples
    from pad.evaluation.plan import default_protocol, lay_out, plan_rows
    from pad.evaluation.study import run_study, summary
    from pad.training import Recipe
    from swirbox.workers import Workers

    examples = open_examples(data, subject)
    protocol = protocol or default_protocol(examples, test is not None, bool(unknown))
    common = Recipe("", seed=seed, bpcer=bpcer, source=data.resolve().name)
    rows = plan_rows(protocol, _listed(models), settings or [], sweep, common)
    tested = open_examples(test, subject) if test else None
    with Workers.open(scheduler, count) as workers:
        layout = lay_out(
            protocol, examples, tested, seed=seed, unknown=_listed(unknown),
            pool_attacks=pool_attacks, only=_listed(partitions), track=track, workers=workers,
        )  # fmt: skip
        layout.data["test_source"] = test and test.resolve().name
        findings = run_study(
            protocol, rows, layout, out,
            controls=controls, pictures=pictures, track=track, say=say, workers=workers,
        )  # fmt: skip
    gaps = [model["gap"] for found in findings["partitions"] for model in found["models"].values()]
    if all(gaps):
        raise ValueError(f"no model has a result; the first reason: {gaps[0]}")
    say(*findings["warnings"], f"The report is {out / 'report.html'}")
    print_json(findings) if as_json else print(summary(findings))


def _listed(values: list[str] | None) -> list[str]:
    """An option may be repeated, or hold several values with commas."""
    names = (name.strip().lower() for value in values or [] for name in value.split(","))
    return list(dict.fromkeys(filter(None, names)))


def _half(data: Path, subject: str | None, which: str) -> Sequence["Example"]:
    from acquisition.dataset import open_examples
    from pad.data.images import half

    examples = open_examples(data, subject)
    if len(part := half(examples, which)) < len(examples):
        say(f"{data} has training and test folders: using the {len(part)} {which} images.")
    return part


def _print_metrics(result: dict[str, Any]) -> None:
    from pad.metrics.rates import TITLES, percent

    def row(title: str, rate: float | None, interval: Any, counts: Any = None) -> None:
        if rate is not None:
            span = " to ".join(map(percent, interval)) if interval else ""
            metrics = counts and f"{counts['errors']} of {counts['total'] - counts['no_response']}"
            print(f"{title:38}{percent(rate):>8}{span:>21}  {metrics or ''}".rstrip())

    counts, intervals = result["counts"], result["intervals"]
    print(f"{'Threshold ' + format(result['threshold'], '.6g'):38}{'Rate':>8}{'95% interval':>21}")
    tallies = {"apcer_pooled": counts["attacks"], "bpcer": counts["bona_fide"]}
    for key, title in TITLES.items():
        row(title, result[key], intervals.get(key), tallies.get(key))
        for name, rate in result["apcer_by_species"].items() if key == "apcer" else ():
            row(f"  {name}", rate, intervals["apcer_by_species"][name], counts["by_species"][name])
    say(*result["warnings"])
