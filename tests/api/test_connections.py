"""Connections that say nothing, with as few descriptors as a service often has."""

import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests.serving import Served, until

UNFINISHED = b"POST /subjects HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{"


def test_silent_connections_give_way_and_a_waiting_capture_keeps_its_own(tmp_path, need):
    need("prlimit")
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 4096), hard))
    with (
        Served(tmp_path, prefix=["prlimit", "--nofile=1024"]) as served,
        ThreadPoolExecutor(1) as pool,
        ExitStack() as stack,
    ):
        served.ready().present("none")
        waiting = pool.submit(served.capture, sequence="no_laser", timeout_s=50)
        until(lambda: served.admin.get("/capture").is_success)
        address = "127.0.0.1", served.admin.base_url.port
        for said in [b""] * 1050 + [UNFINISHED] * 600:
            stack.enter_context(socket.create_connection(address)).sendall(said)
        assert served.client(None).get("/health").status_code == 200
        served.present()
        assert waiting.result()["channels"]["swir_1450"] == 1
    assert len(served.log) < 10, served.log[-1]
