"""`swirbox token`."""

from typing import Annotated, Literal

import typer

from api.commands.common import Config, DataDir, Json, print_json, store_of

app = typer.Typer(help="Create, list and revoke access tokens.", no_args_is_help=True)


@app.command()
def create(
    role: Annotated[Literal["kiosk", "operator", "admin"], typer.Option()],
    name: Annotated[str, typer.Option(help="Whose it is.")] = "",
    config: Config = None,
    data_dir: DataDir = None,
) -> None:
    """Print a new token. It cannot be shown again."""
    from acquisition.storage import tokens

    # A station's first token is made before its first start, but a mistyped path is no station.
    prepared = data_dir and data_dir.is_dir() and not any(data_dir.iterdir())
    with store_of(config, data_dir, create=bool(prepared if data_dir else config)) as store:
        print(tokens.create(store, role, name)[1])


@app.command("list")
def list_tokens(config: Config = None, data_dir: DataDir = None, as_json: Json = False) -> None:
    """List the tokens in force."""
    from acquisition.storage import tokens

    with store_of(config, data_dir) as store:
        rows = [row for row in tokens.listing(store) if not row.revoked_at]
    if as_json:
        print_json([{"id": row.id, "role": row.role, "name": row.name} for row in rows])
    else:
        for row in rows:
            print(f"{row.id}  {row.role:8}  {row.name}")


@app.command()
def revoke(token_id: str, config: Config = None, data_dir: DataDir = None) -> None:
    """Revoke a token, at once, by its id in the list."""
    from acquisition.storage import tokens

    with store_of(config, data_dir) as store:
        tokens.revoke(store, token_id)
