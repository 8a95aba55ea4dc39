import json
import os
import subprocess

from tests.serving import swirbox


def test_a_token_is_needed_on_loopback_too(module_service):
    for client in module_service.anyone, module_service.client("swx_guess"):
        answer = client.post("/capture")
        assert (answer.status_code, answer.json()["code"]) == (401, "unauthorized")
        assert answer.headers["WWW-Authenticate"] == "Bearer"


def test_a_token_works_until_revoked_and_is_never_stored(module_service):
    store = "--data-dir", module_service.data_dir
    shown = module_service.anyone.get("/sign-in").json()["command"]
    line = f"{shown} --role kiosk --name door"
    secret = subprocess.check_output(line, shell=True, text=True, cwd="/", env={}).strip()
    client = module_service.client(secret)
    assert client.get("/tokens/me").json()["role"] == "kiosk"
    for path in filter(lambda path: path.is_file(), module_service.data_dir.rglob("*")):
        assert secret.encode() not in path.read_bytes()
    listed = json.loads(swirbox("token", "list", "--json", *store).stdout)
    swirbox("token", "revoke", next(row["id"] for row in listed if row["name"] == "door"), *store)
    assert client.get("/tokens/me").status_code == 401


def test_a_store_is_made_only_where_a_station_was_prepared(tmp_path):
    create = "token", "create", "--role", "kiosk"
    done = swirbox(*create, "--data-dir", tmp_path / "typo", check=False)
    assert done.returncode == 1 and "not a swirbox data directory" in done.stderr
    done = swirbox(*create, check=False, env=os.environ | {"XDG_DATA_HOME": str(tmp_path)})
    assert done.returncode == 1 and "give --data-dir" in done.stderr
    assert not any(tmp_path.iterdir())
    (tmp_path / "station.toml").write_text("data_dir = 'data'")
    assert f"{tmp_path}/data" in swirbox(*create, "--config", tmp_path / "station.toml").stderr
