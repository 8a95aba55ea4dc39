"""The real service in a process of its own, as users run it."""

import re
import ssl
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx
from typer.testing import CliRunner

SWIRBOX = str(Path(sys.executable).with_name("swirbox"))


def swirbox(*args, check=True, **options):
    done = subprocess.run([SWIRBOX, *map(str, args)], capture_output=True, text=True, **options)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def command(*args):
    """As `swirbox`, but in this process, which saves the imports. A refusal is raised."""
    from api.cli import app

    done = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def until(condition, timeout_s=30):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


class Served:
    """`swirbox serve`. `admin`, `operator` and `kiosk` are HTTP clients with those roles."""

    def __init__(self, data_dir, *options, prefix=(), token=None, program=SWIRBOX, ca=None):
        self.data_dir = Path(data_dir)
        self.log = []
        self._tls = ssl.create_default_context(cafile=ca) if ca else False  # no TLS to check
        options = options or ("--simulate",)
        self.process = subprocess.Popen(
            [*prefix, program, "serve", "--port", "0", "--data-dir", data_dir, *options],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._drain = threading.Thread(target=lambda: self.log.extend(self.process.stderr))
        self._drain.start()
        self._clients = []
        try:
            self._connect(token)
        except BaseException:
            self.stop()
            raise

    def _connect(self, token):
        self.welcome = self._next_line()
        while not token and "curl" not in self.welcome:
            self.welcome += self._next_line()
        self.url = re.search(r"https?://\S+", self.welcome)[0]
        self.anyone = self.client(None)
        self.admin = self.client(token or re.search(r"swx_[\w-]+", self.welcome)[0])
        self.operator, self.kiosk = self.new_client("operator"), self.new_client("kiosk")

    def _next_line(self):
        if line := self.process.stdout.readline():
            return line
        self._drain.join()
        raise RuntimeError("".join(self.log))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._clients.append(
            httpx.Client(
                base_url=self.url, headers=headers, timeout=60, trust_env=False, verify=self._tls
            )
        )
        return self._clients[-1]

    def new_client(self, role):
        return self.client(self.admin.post("/tokens", json={"role": role}).json()["token"])

    def ready(self):
        until(lambda: self.anyone.get("/health").is_success)
        return self

    def present(self, kind="bona_fide", **more):
        self.admin.put("/simulator/presentation", json={"kind": kind, **more}).raise_for_status()

    def capture(self, **body):
        answer = self.operator.post("/capture", json=body)
        assert answer.status_code == 201, answer.text
        return answer.json()

    def stop(self):
        for client in self._clients:
            client.close()
        with self.process:
            self.process.terminate()
            self._drain.join()
