"""Options and output that the commands share."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from api.settings import Settings


DATA_DIR = typer.Option(help="The store's folder.", envvar="SWIRBOX_DATA_DIR")
DataDir = Annotated[Path, DATA_DIR]
Simulate = Annotated[bool, typer.Option("--simulate", help="Use the simulated box.")]
Config = Annotated[Path | None, typer.Option(help="The station's configuration file.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def settings_of(simulate: bool, config: Path | None, **options: Any) -> "Settings":
    from api.settings import load_settings

    if not (simulate or config):
        raise typer.BadParameter("give --simulate, or --config FILE for a real box")
    return load_settings(config, simulate=simulate or None, **options)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=str, allow_nan=False))


def track(items: Sequence[Any], label: str) -> Iterable[Any]:
    """Iterate with a progress bar on standard error."""
    from rich.console import Console
    from rich.progress import track as with_bar

    console = Console(stderr=True)
    return with_bar(items, label, console=console, transient=True, disable=not console.is_terminal)
