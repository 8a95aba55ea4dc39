"""`swirbox verify`."""

from dataclasses import asdict

import typer

from api.commands.common import DataDir, Json, print_json, track
from api.paths import DEFAULT_DATA_DIR


def verify(data_dir: DataDir = DEFAULT_DATA_DIR, as_json: Json = False) -> None:
    """Check every stored capture against its checksum."""
    from acquisition.archive.verify import verify
    from acquisition.storage.store import Store

    with Store(data_dir) as store:
        findings = verify(store, track)
    if as_json:
        print_json(asdict(findings))
    else:
        for path, problem in findings.problems.items():
            print(path, problem)
        print(f"{findings.captures} captures, {len(findings.problems)} problems")
    raise typer.Exit(bool(findings.problems))
