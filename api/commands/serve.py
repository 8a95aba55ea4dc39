"""`swirbox serve`."""

import gc
from typing import Annotated

import typer

from api.commands.common import BoxSeed, Config, DataDir, Simulate, settings_of


def serve(
    simulate: Simulate = False,
    box_seed: BoxSeed = None,
    config: Config = None,
    host: Annotated[str | None, typer.Option(help="[default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(help="0 takes a free one. [default: 8000]")] = None,
    data_dir: DataDir = None,
) -> None:
    """Run the service."""
    gc.disable()  # until it serves: a start makes many lasting objects and little garbage
    from api.server import serve

    serve(settings_of(simulate, config, host=host, port=port, data_dir=data_dir, box_seed=box_seed))
