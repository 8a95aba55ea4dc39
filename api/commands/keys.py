"""`swirbox key`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from api.commands.common import Config, DataDir, Simulate, print_json, settings_of

if TYPE_CHECKING:
    from acquisition.capture.signing import Signer

app = typer.Typer(help="Show and rotate the key that signs answers.", no_args_is_help=True)


@app.command()
def show(simulate: Simulate = False, config: Config = None, data_dir: DataDir = None) -> None:
    """Print the public keys as a JWK set, for a back end to keep."""
    print_json({"keys": _signer(simulate, config, data_dir).public_keys()})


@app.command()
def rotate(
    simulate: Simulate = False,
    config: Config = None,
    data_dir: DataDir = None,
    drop_old: Annotated[
        bool, typer.Option("--drop-old", help="Stop listing the old key, as after a theft.")
    ] = False,
) -> None:
    """Sign with a new key from now on, and print the new JWK set."""
    signer = _signer(simulate, config, data_dir)
    signer.rotate(keep_old=not drop_old)
    print_json({"keys": signer.public_keys()})


def _signer(simulate: bool, config: Path | None, data_dir: Path | None) -> "Signer":
    from acquisition.capture.signing import FOLDER, Signer

    settings = settings_of(simulate, config, data_dir=data_dir)
    if not (settings.data_dir / FOLDER).is_dir():
        raise ValueError(f"{settings.data_dir} has no key: the service makes it at its first start")
    return Signer(settings.data_dir, "simulated" if settings.simulate else "hardware")
