import os

import pytest

from tests.serving import command, swirbox


def test_a_store_is_made_only_where_a_station_was_prepared(tmp_path):
    create = "token", "create", "--role", "kiosk"
    with pytest.raises(ValueError, match="not a swirbox data directory"):
        command(*create, "--data-dir", tmp_path / "typo")
    done = swirbox(*create, check=False, env=os.environ | {"XDG_DATA_HOME": str(tmp_path)})
    assert done.returncode == 1 and "give --data-dir" in done.stderr
    assert not any(tmp_path.iterdir())
    (tmp_path / "station.toml").write_text("data_dir = 'data'")
    assert f"{tmp_path}/data" in command(*create, "--config", tmp_path / "station.toml").stderr
