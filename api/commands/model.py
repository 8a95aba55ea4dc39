"""`swirbox model`: a store's models, from installing one to putting it in charge."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from api.commands.common import Config, DataDir, Json, print_json, store_of, track
from api.commands.pad import Apcer, NewBpcer, Where, print_metrics, say
from swirbox.origin import Origin

if TYPE_CHECKING:
    from acquisition.collection.captures import Filter
    from acquisition.recording.header import Header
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

REASONS = {
    "fitted_on": "that a model was fitted on",
    "consent_expired": "whose consent has expired",
    "failed_quality": "that failed a quality check",
    "simulated": "simulated",
    "unscored": "not scored",
    "not_kept": "with no score, whose frames were not kept",
    "unlabelled": "with no label",
    "same_people": "of people whom a model was fitted on",
    "set_threshold": "that set a threshold",
}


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
    """Give a model its role. To decide, it must first answer a trial capture of the box."""
    from acquisition.scoring.trial import knows_its_box

    with _opened(config, data_dir) as (store, models):
        if config or not knows_its_box(store):
            models.box = partial(_box, config, store.root)
        print(f"Model {version} is now {models.assign(version, role).role}.")


@app.command()
def compare(
    version: Id,
    where: Where = None,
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
        chosen = _rescored(store, files, where, since, site, config)
        found = comparison.compare(store, files, *chosen)
    print_json(asdict(found)) if as_json else _print_comparison(found)


@app.command()
def threshold(
    version: Id,
    bpcer: NewBpcer = None,
    apcer: Apcer = None,
    where: Where = None,
    since: Since = None,
    site: Site = None,
    config: Config = None,
    data_dir: DataDir = None,
    as_json: Json = False,
) -> None:
    """Install a copy of a model, with a threshold from people whom it was not fitted on."""
    from acquisition.scoring.comparison import set_threshold
    from pad.thresholds import Aim

    aim = Aim(bpcer, apcer)
    with _opened(config, data_dir) as (store, models):
        file = models.file(version)
        chosen = _rescored(store, [file], where, since, site, config, label="any")
        row = set_threshold(store, models, file, aim, *chosen)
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


def _box(config: Path | None, data_dir: Path) -> "Header":
    """What a kiosk's capture would say of itself, without opening the box."""
    from acquisition.recording.header import Header
    from api.service import calibration_of
    from api.settings import load_settings
    from devices.profile import load_profile
    from devices.sequence import load_plans

    settings = load_settings(config, data_dir=data_dir)
    profile = load_profile(settings.profile)
    if not any(camera.serial for camera in profile.cameras.values()):  # a real one needs them
        settings = settings.model_copy(update={"simulate": True})
    if not (plan := load_plans(profile, settings.sequences).get(settings.kiosk_sequence)):
        raise ValueError(f"{config}: there is no sequence {settings.kiosk_sequence!r}")
    origin: Origin = "simulated" if settings.simulate else "hardware"
    return Header.of(plan, profile, origin, {}, calibration_of(settings, profile))


def _rescored(
    store: "Store",
    files: Sequence["ModelFile"],
    where: list[str] | None,
    since: datetime | None,
    site: str | None,
    config: Path | None,
    label: str | None = None,
) -> tuple["Filter", set[str] | None]:
    """The chosen captures, once each model has scored those that it had not."""
    from acquisition.archive.rescoring import rescore_all
    from acquisition.collection.captures import Filter
    from acquisition.dataset import examples
    from api.settings import load_settings

    options = {"since": since, "site": site, "label": label, "excluded": False}
    which, scheduler = Filter.checked(options, "the options"), load_settings(config).scheduler
    only = {example.id for example in examples(store.root, where, say)} if where else None
    for file in files:
        for name in rescore_all(store, which, file, True, scheduler, track, only).unreadable:
            say(f"Capture {name} cannot be read: run `swirbox verify`.")
    return which, only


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

    def counted(reasons: dict[str, int]) -> str:
        return "; ".join(f"{n} {REASONS[name]}" for name, n in reasons.items() if n) or "none"

    print(f"{found.captures} captures compared. Left out: {counted(asdict(found.left_out))}.")
    print(f"The rates rest on {found.rated}. Not rated: {counted(asdict(found.not_rated))}.\n")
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
