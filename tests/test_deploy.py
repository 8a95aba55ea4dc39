import json
import re
import subprocess
from pathlib import Path

import pytest

from api.settings import Settings, load_settings
from devices.profile import load_profile
from tests.serving import SWIRBOX, Served, swirbox

DEPLOY = Path(__file__).parents[1] / "deploy"


def test_the_example_configuration_loads_and_mentions_every_setting():
    settings = load_settings(DEPLOY / "swirbox.toml")
    assert not settings.simulate
    assert load_profile(settings.profile).controller.port == "/dev/swirbox-controller"
    mentioned = re.findall(r"^(?:# )?(\w+) = ", (DEPLOY / "swirbox.toml").read_text(), re.M)
    assert set(mentioned) == Settings.model_fields.keys()


def test_systemd_accepts_the_unit_and_finds_it_hardened(tmp_path, need):
    need("systemd-analyze")
    unit = tmp_path / "swirbox.service"
    for order in "Wants", "After":
        assert re.search(f"^{order}=.*modprobe@cdc_acm", (DEPLOY / unit.name).read_text(), re.M)
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/swirbox/bin/swirbox", SWIRBOX))
    verify = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verify.returncode, verify.stderr) == (0, "")
    exposure = ["systemd-analyze", "security", "--offline=true", "--threshold=25", unit]
    assert subprocess.run(exposure, capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("data_dri = 'x'", "there is no setting 'data_dri'. Did you mean data_dir?"),
        ("host = '0.0.0.0'", "set tls_certificate and tls_key, or behind_proxy"),
        ("profile = 'nowhere.toml'", "profile: Path does not point to a file"),
    ],
)
def test_a_bad_configuration_stops_the_service_with_the_cause(tmp_path, text, cause):
    (config := tmp_path / "station.toml").write_text(f"simulate = true\n{text}")
    done = swirbox("serve", "--config", config, check=False, timeout=60)
    assert done.returncode == 1 and cause in done.stderr


def test_serving_needs_a_choice_between_simulator_and_hardware():
    assert "--simulate" in swirbox("serve", check=False, timeout=60).stderr


def test_it_serves_over_tls(tmp_path, need):
    need("openssl")
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=box"
    name = "-addext", "subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), *name], cwd=tmp_path, check=True, capture_output=True)
    config = tmp_path / "station.toml"
    config.write_text("simulate = true\ntls_certificate = 'cert.pem'\ntls_key = 'key.pem'")
    with Served(tmp_path / "data", "--config", config, ca=tmp_path / "cert.pem") as served:
        assert served.url.startswith("https://") and served.ready()


def test_a_hardware_station_without_its_box_comes_up_and_never_simulates(tmp_path, need):
    """In a network namespace of its own, as looking for a real camera broadcasts."""
    need("unshare", subprocess.run("unshare -rn ip link", shell=True).returncode == 0)
    (tmp_path / "box.toml").write_text(f"controller.port = '{tmp_path}/no-port'")
    (tmp_path / "station.toml").write_text("profile = 'box.toml'\ndata_dir = 'data'")
    script = f"""
        ip link set lo up
        token=$({SWIRBOX} token create --role operator --config station.toml)
        {SWIRBOX} serve --config station.toml >/dev/null 2>&1 &
        ask() {{ curl -s --noproxy '*' -H "Authorization: Bearer $token" "$@"; }}
        for _ in $(seq 300); do ask 127.0.0.1:8000/health | grep swir: && break; sleep 0.2; done
        ask -X POST 127.0.0.1:8000/capture; echo
        ask 127.0.0.1:8000/simulator/state
        kill $! && wait
    """
    done = subprocess.run(["unshare", "-rn", "sh", "-c", script], cwd=tmp_path, capture_output=True)
    health, capture, simulator = map(json.loads, done.stdout.splitlines())
    assert health["detail"] == (
        "controller: device_missing; visible: device_missing; swir: producer_missing"
    )
    assert (capture["status"], simulator["status"]) == (503, 404)
