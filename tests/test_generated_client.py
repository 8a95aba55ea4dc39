"""A client that openapi-python-client generates from the service's own document."""

import os
import subprocess
import sys

import pytest

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]

GENERATOR = "openapi-python-client==0.29.1"  # it wants older libraries than ours, so is kept apart
PROGRAM = """
import io, sys
from box import AuthenticatedClient
from box.api.capture import capture
from box.api.captures import channel_picture
from box.api.lists import import_subjects
from box.api.simulator import inject_fault
from box.models import FaultRequest, Order
from box.types import File

client = AuthenticatedClient(sys.argv[1], sys.argv[2], httpx_args={"trust_env": False})
answer = capture.sync(client=client, body=Order(sequence="no_laser"))
print(answer.channels["swir_1450"])
print(channel_picture.sync(answer.id, "swir_1450", client=client).payload.read(4)[1:])
print(import_subjects.sync(client=client, body=File(io.BytesIO(b"code\\nS1\\n"))).added)
inject_fault.sync(client=client, body=FaultRequest.from_dict({"device": "swir", "fault": "unplug"}))
problem = capture.sync(client=client, body=Order())
print(problem.status, problem.device)
"""


def test_it_is_generated_without_warnings_and_works(served, tmp_path):
    def run(*command):
        env = os.environ | {"PATH": f"{tmp_path}/venv/bin:{os.environ['PATH']}"}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(sys.executable, "-m", "venv", "venv")
    run("pip", "install", "-q", GENERATOR)
    (tmp_path / "openapi.json").write_bytes(served.anyone.get("/openapi.json").content)
    options = "--path", "openapi.json", "--meta", "none", "--output-path", "box"
    run("openapi-python-client", "generate", *options, "--fail-on-warning")
    token = served.admin.headers["Authorization"].split()[1]
    said = run("python", "-c", PROGRAM, served.url, token)
    assert said.splitlines() == ["1", "b'PNG'", "1", "503 swir"]
