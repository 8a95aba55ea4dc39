"""The `swirbox` command."""

import sys

import typer

from api.commands import (
    box,
    firmware,
    keys,
    model,
    pad,
    prints,
    serve,
    simulate,
    store,
    token,
    transfer,
)
from devices.errors import DeviceError

app = typer.Typer(
    help="Drive a multispectral fingerprint capture box.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(serve.serve)
app.command()(store.verify)
app.command()(firmware.firmware)
app.command()(box.doctor)
app.command()(box.features)
app.command()(box.calibrate)
app.command()(box.sequence)
app.command()(transfer.export)
app.command("import")(transfer.import_)
app.command()(transfer.replay)
app.command("print")(prints.print_)
app.add_typer(token.app, name="token")
app.add_typer(keys.app, name="key")
app.add_typer(simulate.app, name="simulate")
app.add_typer(pad.app, name="pad")
app.add_typer(model.app, name="model")


def main() -> None:
    try:
        app()
    except (ValueError, OSError, DeviceError) as error:
        sys.exit(f"swirbox: {error}")
