import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.pad import toys

PLUGIN = Path(__file__).with_name("plugin")


def test_an_installed_plugin_is_listed_trained_scored_and_measured(
    tmp_path, monkeypatch, pad_command
):
    source = shutil.copytree(PLUGIN, tmp_path / "source")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", tmp_path / "site"]
    subprocess.run([*install, source], check=True)
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert "grain" in [kind["name"] for kind in json.loads(pad_command("list", "--json").stdout)]

    data, model, csv = tmp_path / "data", tmp_path / "out/grain.model", tmp_path / "scores.csv"
    toys.image_folder(data / "Training")
    toys.image_folder(data / "Testing", seed=1)
    for half in "Training", "Testing":
        (data / half / "Live/999_1.png").write_text("no image")
    card = json.loads(
        pad_command("train", "grain", "--data", data, "--out", model, "--json").stdout
    )
    assert card["data"]["fitted_on"]["bona_fide"] == 24
    assert list(model.parent.iterdir()) == [model]

    scored = pad_command("score", model, "--data", data, "--out", csv)
    assert "No response for Testing/Live/999_1.png: unreadable" in scored.stderr
    assert "was fitted on" not in scored.stderr
    metrics = pad_command("metrics", csv, "--threshold", card["threshold"], "--json")
    result = json.loads(metrics.stdout)
    assert result["bpnrr"] == 1 / 25
    assert result["d_eer"] == result["apcer"] == 0
    assert "woodglue" in pad_command("metrics", csv).stdout

    again = pad_command("score", model, "--data", data / "Training", "--out", csv)
    assert "was fitted on 24 of these examples" in again.stderr
    assert "too hopeful" in pad_command("metrics", csv).stderr


def test_the_manual_shows_this_plugin_in_twenty_lines():
    code = (PLUGIN / "grain.py").read_text()
    assert len(code.splitlines()) <= 20
    assert code in (PLUGIN.parents[2] / "docs/models.md").read_text()
