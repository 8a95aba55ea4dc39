"""The package as users install it: from the last commit, into a clean environment."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.serving import Served

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]

ROOT = Path(__file__).parents[1]
PACKAGES = "acquisition", "api", "devices", "migrations", "pad", "simulators", "swirbox"


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    return folder


@pytest.fixture
def install(venv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)

    def install(what, **env):
        pip = venv / "bin/pip"
        run(pip, "uninstall", "-qy", "swirbox")
        # Without the cache, which would hand back a wheel of this commit that was built otherwise.
        options = "-q", "--no-cache-dir", "-c", ROOT / "constraints.txt"
        run(pip, "install", *options, what, env=os.environ | env)
        return venv / "bin/swirbox"

    return install


def wheel(folder):
    run("git", "clone", "-q", ROOT, folder / "clone")
    run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, folder / "clone")
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("source", [wheel, lambda _: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_it_captures_outside_the_checkout(install, venv, tmp_path, source):
    with Served(tmp_path / "data", program=install(source(tmp_path))) as served:
        assert served.ready().capture()["decision"] == "bona_fide"
        assert served.anyone.get("/console").is_success
    (site,) = venv.glob("lib/python*/site-packages")
    assert not (site / "torch").exists()
    tracked = run("git", "ls-tree", "-r", "--name-only", "HEAD", *PACKAGES, cwd=ROOT).split()
    assert [name for name in tracked if not (site / name).exists()] == []


def test_a_station_needs_no_compiler(install, tmp_path):
    program = install(f"git+{ROOT.as_uri()}", CC="false")
    with Served(tmp_path / "data", program=program) as served:
        assert "compiler" in served.operator.get("/box").json()["faults"][0]["message"]
