"""`swirbox model`: a store's models, from installing one to putting it in charge."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from api.commands.common import Config, DataDir, Json, print_json, store_of, track
from api.commands.pad import Apcer, NewBpcer, print_metrics, say

if TYPE_CHECKING:
    from acquisition.collection.captures import Filter
    from acquisition.scoring.comparison import Comparison, ErrorRate
    from acquisition.scoring.models import Models
    from acquisition.storage.store import Store
    from pad.modelfile import ModelFile

app = typer.Typer(
    help="Install, compare and promote a store's models. A running service follows at once.",
    no_args_is_help=True,
)

Id = Annotated[str, typer.Argument(metavar="ID", help="As `swirbox model list` shows it.")]
Since = Annotated[datetime | None, typer.Option(help="Only captures from this time on, in UTC.")]
Site = Annotated[str | None, typer.Option(help="Only captures from this site.")]


@contextmanager
def _opened(config: Path | None, data_dir: Path | None) -> Iterator[tuple["Store", "Models"]]:
    from acquisition.scoring.models import Models

    with store_of(config, data_dir) as store, closing(Models(store, load=False)) as models:
        yield store, models


@app.command("list")
def list_models(config: Config = None, data_dir: DataDir = None, as_json: Json = False) -> None:
    """List the installed models and their roles."""
    with _opened(config, data_dir) as (_, models):
        rows = models.listing()
    if as_json:
        return print_json([{"id": r.version, "role": r.role, "card": r.card} for r in rows])
    for row in rows:
        card, origins = row.card, " and ".join(row.card["origins"])
        print(
            f"{row.version}  {row.role:8}  {card['kind']:16}  {card['threshold']:<11.6g} {origins}"
        )


@app.command()
def install(file: Path, config: Config = None, data_dir: DataDir = None) -> None:
    """Install a model file, idle, and print its id."""
    with _opened(config, data_dir) as (_, models):
        print(models.install(file.read_bytes(), "idle").version)


@app.command()
def assign(
    version: Id,
    role: Literal["deciding", "shadow", "idle"],
    config: Config = None,
    data_dir: DataDir = None,
) -> None:
    """Give a model its role. To decide, it must first answer one of the latest captures."""
    with _opened(config, data_dir) as (_, models):
        print(f"Model {version} is now {models.assign(version, role).role}.")


@app.command()
def compare(
    version: Id,
    since: Since = None,
    site: Site = None,
    config: Config = None,
    data_dir: DataDir = None,
    as_json: Json = False,
) -> None:
    """Compare a model with the deciding one, on the captures that neither was fitted on."""
    from acquisition.scoring import comparison

    with _opened(config, data_dir) as (store, models):
        files = comparison.rivals(models, version)
        found = comparison.compare(store, files, _rescored(store, files, since, site, config))
    print_json(asdict(found)) if as_json else _print_comparison(found)


@app.command()
def threshold(
    version: Id,
    bpcer: NewBpcer = None,
    apcer: Apcer = None,
    since: Since = None,
    site: Site = None,
    config: Config = None,
    data_dir: DataDir = None,
    as_json: Json = False,
) -> None:
    """Install a copy of a model, with a threshold from the captures that it was not fitted on."""
    from acquisition.scoring.comparison import set_threshold
    from pad.thresholds import Aim

    aim = Aim(bpcer, apcer)
    with _opened(config, data_dir) as (store, models):
        which = _rescored(store, [file := models.file(version)], since, site, config)
        row = set_threshold(store, models, file, aim, which)
    if as_json:
        return print_json({"id": row.version, "role": row.role, "card": row.card})
    print(f"Installed {row.version} ({row.role}), with its threshold at {aim}:")
    print_metrics(row.card["validation"], row.card["origins"])


@app.command()
def delete(version: Id, config: Config = None, data_dir: DataDir = None) -> None:
    """Delete a model that does not decide. The scores that it gave stay with their captures."""
    with _opened(config, data_dir) as (_, models):
        models.delete(version)
    print(f"Deleted model {version}.")


def _rescored(
    store: "Store",
    files: Sequence["ModelFile"],
    since: datetime | None,
    site: str | None,
    config: Path | None,
) -> "Filter":
    """The chosen captures, once each model has scored those that it had not."""
    from acquisition.archive.rescoring import rescore_all
    from acquisition.collection.captures import Filter
    from api.settings import load_settings

    which = Filter.checked({"since": since, "site": site, "excluded": False}, "the options")
    for file in files:
        rescored = rescore_all(store, which, file, True, load_settings(config).scheduler, track)
        say(
            *(
                f"Capture {name} cannot be read: run `swirbox verify`."
                for name in rescored.unreadable
            )
        )
    return which


def _print_comparison(found: "Comparison") -> None:
    from pad.metrics.rates import percent

    def cell(of: "ErrorRate", tries: float | None = None) -> str:
        span = " to ".join(f"{bound:.0%}" for bound in of.interval or [])
        silent = f"+{of.unanswered}" if of.unanswered else ""
        counts = f"{of.errors}/{of.answered}{silent}"
        three = "" if tries is None else percent(tries)
        return f"{percent(of.rate):>8} {span:>12} {counts:>11} {three:>8}"

    def row(title: str, cells: Sequence[str]) -> None:
        print(f"{title:44}{'   '.join(cells)}".rstrip())

    left = {
        name.replace("_", " "): count for name, count in asdict(found.left_out).items() if count
    }
    print(f"{found.captures} captures, {found.labelled} of them labelled.", end=" ")
    print(f"Left out: {', '.join(f'{count} {name}' for name, count in left.items()) or 'none'}.\n")
    names = zip(["Candidate", "Deciding"], found.models, strict=False)
    row("", [f"{f'{role}: {model.kind} {model.id}':42}" for role, model in names])
    row("", [f"{'Rate':>8} {'95% interval':>12} {'Errors':>11} {'3 tries':>8}"] * len(found.models))
    row("BPCER", [cell(model.bpcer) for model in found.models])
    for name in found.models[0].apcer:
        rates = [model.apcer[name] for model in found.models]
        row(f"APCER, {name}", [cell(rate, rate.three_tries) for rate in rates])
    if any(r.unanswered for m in found.models for r in [m.bpcer, *m.apcer.values()]):
        print("+N: more captures, for which the model has no answer.")
    if len(found.models) > 1:
        print(f"\nThey disagree on {found.disagreement_count} capture(s).")
    for one in found.disagreements:
        label = one.species or one.label or "unlabelled"
        print(f"  /console#browse?id={one.id}  {label}: {' against '.join(one.decisions)}")
    say(*found.warnings)
