"""Options and output that the commands share."""

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from acquisition.storage.store import Store
    from api.settings import Settings


DataDir = Annotated[
    Path | None,
    typer.Option(
        help="The store's folder, in place of the configuration's.", envvar="SWIRBOX_DATA_DIR"
    ),
]
BoxSeed = Annotated[
    int | None, typer.Option(min=0, help="Simulate one imperfect box of a fleet, by its number.")
]
Simulate = Annotated[bool, typer.Option("--simulate", help="Use the simulated box.")]
Config = Annotated[Path | None, typer.Option(help="The station's configuration file.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def settings_of(simulate: bool, config: Path | None, **options: Any) -> "Settings":
    from api.settings import load_settings

    if not (simulate or config):
        raise typer.BadParameter("give --simulate, or --config FILE for a real box")
    return load_settings(config, simulate=simulate or None, **options)


def data_dir_of(config: Path | None, data_dir: Path | None) -> Path:
    from api.settings import load_settings

    return load_settings(config, data_dir=data_dir).data_dir


def store_of(config: Path | None, data_dir: Path | None, create: bool = False) -> "Store":
    """With `create` a store may be made, but never in a folder that the user did not name."""
    from acquisition.storage.store import Store, is_store

    root = data_dir_of(config, data_dir)
    if is_store(root):
        return Store(root)
    if not (config or data_dir):
        raise ValueError(f"there is no store in {root}: give --data-dir FOLDER or --config FILE")
    store = Store(root, create=create)
    print(f"Made a new store in {store.root}", file=sys.stderr)
    return store


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=str, allow_nan=False))


def track(items: Sequence[Any], label: str) -> Iterable[Any]:
    """Iterate with a progress bar on standard error."""
    from rich.console import Console
    from rich.progress import track as with_bar

    console = Console(stderr=True)
    return with_bar(items, label, console=console, transient=True, disable=not console.is_terminal)
