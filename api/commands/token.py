"""`swirbox token`."""

from typing import Annotated, Literal

import typer

from api.commands.common import DataDir, Json, print_json
from api.paths import DEFAULT_DATA_DIR

app = typer.Typer(help="Create, list and revoke access tokens.", no_args_is_help=True)


@app.command()
def create(
    role: Annotated[Literal["kiosk", "operator", "admin"], typer.Option()],
    name: Annotated[str, typer.Option(help="Whose it is.")] = "",
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Print a new token. It cannot be shown again."""
    from acquisition.storage import tokens
    from acquisition.storage.store import Store

    with Store(data_dir, create=True) as store:
        print(tokens.create(store, role, name)[1])


@app.command("list")
def list_tokens(data_dir: DataDir = DEFAULT_DATA_DIR, as_json: Json = False) -> None:
    """List the tokens in force."""
    from acquisition.storage import tokens
    from acquisition.storage.store import Store

    with Store(data_dir) as store:
        rows = [row for row in tokens.listing(store) if not row.revoked_at]
    if as_json:
        print_json([{"id": row.id, "role": row.role, "name": row.name} for row in rows])
    else:
        for row in rows:
            print(f"{row.id}  {row.role:8}  {row.name}")


@app.command()
def revoke(token_id: str, data_dir: DataDir = DEFAULT_DATA_DIR) -> None:
    """Revoke a token, at once, by its id in the list."""
    from acquisition.storage import tokens
    from acquisition.storage.store import Store

    with Store(data_dir) as store:
        tokens.revoke(store, token_id)
