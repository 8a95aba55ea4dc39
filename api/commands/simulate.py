"""`swirbox simulate`."""

from typing import Annotated

import typer

from api.commands.common import BoxSeed, Config, DataDir, Json, print_json, track

app = typer.Typer(help="Make simulated data.", no_args_is_help=True)


@app.command()
def dataset(
    bona_fide: Annotated[int, typer.Option(min=0, max=1_000_000)] = 82,
    attacks: Annotated[int, typer.Option(min=0, max=1_000_000)] = 18,
    seed: Annotated[int, typer.Option(min=0)] = 1,
    sequence: str = "default",
    box_seed: BoxSeed = None,
    config: Config = None,
    data_dir: DataDir = None,
    as_json: Json = False,
) -> None:
    """Fill a store with labelled simulated captures, species in the SWIR paper's proportions.

    With --config they are of that station's box. A store with real data is refused.
    """
    from api.settings import load_settings
    from devices.profile import load_profile
    from devices.sequence import load_plans
    from simulators.dataset import synthesise
    from simulators.scene import FleetBox

    if not (config or data_dir):
        raise typer.BadParameter("give --data-dir FOLDER for the simulated captures")
    station = load_settings(config)
    profile = load_profile(station.profile)
    data_dir = data_dir or station.data_dir
    real_box = not station.simulate and any(camera.serial for camera in profile.cameras.values())
    if real_box and data_dir.resolve() == station.data_dir.resolve():
        raise ValueError(
            f"{data_dir} is the store of a real box, and simulated captures must not mix with real "
            "ones. Give --data-dir a folder of their own."
        )
    box = FleetBox(profile, station.box_seed if box_seed is None else box_seed)
    plans = load_plans(profile, station.sequences)
    added = synthesise(data_dir, bona_fide, attacks, seed, sequence, track, box, plans)
    if as_json:
        print_json({"added": added, "origin": "simulated"})
    else:
        print(f"Added {added} simulated captures to {data_dir}")
