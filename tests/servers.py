"""A real PostgreSQL and a real S3 server on loopback, which a test may kill, freeze and restart."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import botocore.session
import psutil
import psycopg
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.serving import until

PASSWORD, ACCESS_KEY, SECRET_KEY = (secrets.token_hex(12) for _ in range(3))
BUCKET = "lab"
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=None)


def free_ports(count):
    """Below the range from which the kernel gives them out, so they stay free over a restart."""
    ports = set()
    while len(ports) < count:
        with suppress(OSError), socket.socket() as trial:
            trial.bind(("127.0.0.1", port := 10_000 + secrets.randbelow(20_000)))
            ports.add(port)
    return ports


class Daemon:
    process = None

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="swirbox-"))
        self.options = {"cwd": self.folder}

    def launch(self):
        with (self.folder / "log").open("a") as log:
            self.process = psutil.Popen(self.command, stdout=log, stderr=log, **self.options)

    def wait(self):
        def up():
            assert self.process.poll() is None, (self.folder / "log").read_text()[-2000:]
            with suppress(psycopg.OperationalError, BotoCoreError, ClientError):
                return self.try_out()

        until(up, 90)

    def send(self, number):
        self.process.suspend()  # or it could start another child meanwhile
        family = [*self.process.children(), self.process]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return family

    def kill(self):
        if self.process and self.process.poll() is None:
            family = self.send(signal.SIGKILL)
            self.process.wait()
            until(lambda: all(map(_ended, family)))

    @contextmanager
    def killed(self):
        self.kill()
        try:
            yield
        finally:
            self.launch()
            self.wait()

    @contextmanager
    def frozen(self):
        self.send(signal.SIGSTOP)
        try:
            yield
        finally:
            self.send(signal.SIGCONT)

    def close(self):
        self.kill()
        shutil.rmtree(self.folder)


def _ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


class Postgres(Daemon):
    def __init__(self, fsync, primary=None):
        """With a `primary`, it is a standby that tells it which rows its readers still need."""
        super().__init__()
        (self.port,) = free_ports(1)
        if os.geteuid() == 0:  # which it refuses to run as
            shutil.chown(self.folder, "postgres")
            self.options["user"] = "postgres"
        (self.folder / "password").write_text(PASSWORD)
        (self.folder / "password").chmod(0o644)
        setup = "-D data -U lab -A scram-sha-256 --pwfile password -E UTF8 --locale C.UTF-8 -N"
        initdb = [POSTGRES.with_name("initdb"), *setup.split()]
        if primary:
            setup = f"-D data -R -N -c fast -d {primary.url('public')}"
            initdb = [POSTGRES.with_name("pg_basebackup"), *setup.split()]
        subprocess.run(initdb, check=True, capture_output=True, **self.options)
        self.command = [POSTGRES, "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self.command += ["-c", "dynamic_shared_memory_type=mmap"]  # a kill leaves none behind
        self.command += ["-c", "hot_standby_feedback=on", "-c", "wal_receiver_status_interval=1"]
        self.command += [] if fsync else ["-F"]

    def url(self, name):
        schema = f"options=-csearch_path%3D{name}"  # far quicker to make than a database
        return f"postgresql://lab:{PASSWORD}@127.0.0.1:{self.port}/postgres?{schema}"

    def sql(self, statement, name="public"):
        with psycopg.connect(self.url(name), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def try_out(self):
        return self.sql("SELECT 1")

    def close(self):
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT)  # frees its System V memory
            self.process.wait()
        super().close()


class Seaweed(Daemon):
    """Once it holds anything, it keeps uploads waiting until 15 s after its start."""

    def __init__(self):
        super().__init__()
        parts = [f"{p}.port{g}" for p in ("master", "volume", "filer", "s3") for g in ("", ".grpc")]
        self.ports = free_ports(len(parts))
        ports = dict(zip(parts, self.ports, strict=True))
        keys = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}
        identity = {"name": "lab", "credentials": [keys], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        flags = f"""-dir={self.folder} -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
            -master.raftHashicorp -master.electionTimeout=300ms -master.heartbeatInterval=100ms
            -master.volumeSizeLimitMB=1000 -volume.max=1000 -volume.minFreeSpace=0
            -s3 -s3.config=s3.json -s3.port.iceberg=0
            -s3.localSocket=s3.sock -filer.localSocket=filer.sock"""
        self.command = ["weed", "server", *flags.split(), *(f"-{k}={v}" for k, v in ports.items())]
        self.options["env"] = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}  # not seven
        self.endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        self.client = botocore.session.Session().create_client(
            "s3",
            endpoint_url=self.endpoint,
            region_name="us-east-1",
            aws_access_key_id=ACCESS_KEY,
            aws_secret_access_key=SECRET_KEY,
            config=Config(retries={"total_max_attempts": 1}, proxies={}),
        )

    def try_out(self):
        if not self.client.list_buckets().get("Buckets"):
            self.client.create_bucket(Bucket=BUCKET)
        return self.put("trial", bytes(5000))

    def put(self, key, data):
        return self.client.put_object(Bucket=BUCKET, Key=key, Body=data)

    def close(self):
        super().close()
        for port in self.ports:  # no flag moves these
            for path in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                path.unlink()

    def versions(self, prefix):
        found = self.client.list_object_versions(Bucket=BUCKET, Prefix=prefix)
        return found.get("Versions", []) + found.get("DeleteMarkers", [])

    def captures(self):
        """The key of each that the bucket holds, hidden or not."""
        return sorted(entry["Key"] for entry in self.versions("captures/"))


class Lab:
    def __init__(self, database, storage):
        self.database, self.storage = database, storage

    def new_store(self, *data_dirs, **settings):
        """Empties the bucket, and makes a schema for these stations. Gives its name."""
        name = f"lab{secrets.token_hex(4)}"
        self.database.sql(f"CREATE SCHEMA {name}")
        for entry in self.storage.versions(""):
            where = {key: entry[key] for key in ("Key", "VersionId")}
            self.storage.client.delete_object(Bucket=BUCKET, **where)
        for data_dir in data_dirs:
            self.join(data_dir, name, **settings)
        return name

    def join(self, data_dir, name, **settings):
        settings = {
            "database": self.database.url(name),
            "endpoint": self.storage.endpoint,
            "bucket": BUCKET,
            "access_key": ACCESS_KEY,
            "secret_key": SECRET_KEY,
            "timeout_s": 30,
        } | settings
        data_dir.mkdir(exist_ok=True)
        (path := data_dir / "store.toml").touch(mode=0o600)
        path.write_text("".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items()))


@contextmanager
def running_lab(fsync=False):
    """A kill loses nothing without `fsync`, which only a benchmark needs."""
    with ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setenv(
            "AWS_EC2_METADATA_DISABLED", "true"
        )
        daemons = []
        for kind in Seaweed, partial(Postgres, fsync):
            daemons.insert(0, daemon := kind())
            stack.callback(daemon.close)
            daemon.launch()
        for daemon in daemons:
            daemon.wait()
        yield Lab(*daemons)


@pytest.fixture(scope="module")
def servers(need):
    need("PostgreSQL", bool(POSTGRES))
    need("weed")
    with running_lab() as lab:
        yield lab
