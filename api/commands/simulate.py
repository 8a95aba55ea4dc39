"""`swirbox simulate`."""

from typing import Annotated

import typer

from api.commands.common import DataDir, Json, print_json, track
from api.paths import DEFAULT_DATA_DIR

app = typer.Typer(help="Make simulated data.", no_args_is_help=True)


@app.command()
def dataset(
    bona_fide: Annotated[int, typer.Option(min=0, max=1_000_000)] = 82,
    attacks: Annotated[int, typer.Option(min=0, max=1_000_000)] = 18,
    seed: Annotated[int, typer.Option(min=0)] = 1,
    sequence: str = "default",
    data_dir: DataDir = DEFAULT_DATA_DIR,
    as_json: Json = False,
) -> None:
    """Fill a store with labelled simulated captures, species in the SWIR paper's proportions."""
    from simulators.dataset import synthesise

    added = synthesise(data_dir, bona_fide, attacks, seed, sequence, track)
    if as_json:
        print_json({"added": added, "origin": "simulated"})
    else:
        print(f"Added {added} simulated captures to {data_dir}")
