"""The tutorial's own commands, in a fresh clone and after a real `make run`."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]

ROOT = Path(__file__).parents[1]


def test_its_commands_work_and_print_what_it_says(tmp_path, need):
    need("jq")
    subprocess.run(["git", "clone", "-q", ROOT, tmp_path], check=True)
    script = "".join(
        re.findall(r"```sh\n(.*?)```", (tmp_path / "docs/tutorial.md").read_text(), re.S)
    )
    with subprocess.Popen(
        ["make", "run", "PORT=0"], cwd=tmp_path, stdout=subprocess.PIPE, text=True, process_group=0
    ) as service:
        try:
            url = next(line for line in service.stdout if "is serving" in line).split()[-1]
            command = [
                "bash",
                "-eo",
                "pipefail",
                "-c",
                script.replace("http://127.0.0.1:8000", url),
            ]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        finally:
            os.killpg(service.pid, signal.SIGINT)
            service.communicate()
    assert done.returncode == 0, done.stdout + done.stderr
    promised = re.findall(r"# prints (.*)", script)
    assert [line for line in done.stdout.splitlines() if line in promised] == promised, done.stdout
    assert (tmp_path / ".data/finger.png").read_bytes().startswith(b"\x89PNG")
