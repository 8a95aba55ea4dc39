"""`swirbox verify`."""

from dataclasses import asdict

import typer

from api.commands.common import Config, DataDir, Json, print_json, store_of, track


def verify(config: Config = None, data_dir: DataDir = None, as_json: Json = False) -> None:
    """Check the database, and every capture, model and calibration file."""
    from acquisition.archive.verify import verify
    from acquisition.storage.background import giving_way

    with store_of(config, data_dir) as store:
        findings = verify(store, giving_way(store, track))
    if as_json:
        print_json(asdict(findings))
    else:
        for path, problem in findings.problems.items():
            print(path, problem)
        print(f"{findings.captures} captures, {len(findings.problems)} problems")
    raise typer.Exit(bool(findings.problems))
