"""Two workers against one, on local processes and on a Dask cluster. It wants two idle cores.

python -m benchmarks.cluster [--images N]

Workers are started and have loaded their libraries before the clock runs. CPU seconds are those
of the caller, the scheduler and the workers together.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import psutil

from benchmarks.ridges import examples as ridge_examples
from benchmarks.ridges import ridges
from pad.data.images import image_examples
from pad.evaluation.grid import Cell, run_grid
from pad.evaluation.plan import Row
from pad.evaluation.protocols import as_given
from pad.scoring import score_data
from pad.training import Recipe, train
from swirbox.workers import Workers
from swirbox.workers.processes import KEEP_MEMORY, Processes

# With every host given, Dask does not look for this machine's address by way of a public one.
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Dask:
    """A scheduler and its workers, each a process, as a lab would start them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._running = ExitStack()
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        while not (file.exists() and file.read_text().endswith("}")):
            if self.scheduler.poll() is not None:
                raise OSError(f"the scheduler did not start: see {folder / 'dask.log'}")
            time.sleep(0.02)
        self.address = json.loads(file.read_text())["address"]

    def add_worker(self) -> subprocess.Popen[bytes]:
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", self._folder]
        return self._start("worker", self.address, *options)

    def close(self) -> None:
        self._running.close()

    def _start(self, role: str, *options: Any) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "dask", role, *LOOPBACK, *options]
        env = os.environ | KEEP_MEMORY | {"PYTHONPATH": os.pathsep.join(sys.path)}
        with (self._folder / "dask.log").open("ab") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self._folder, env=env)
        self._running.enter_context(process)
        self._running.callback(process.kill)
        return process


@contextmanager
def on_dask(count: int) -> Iterator[Workers]:
    from swirbox.workers.cluster import Cluster

    with tempfile.TemporaryDirectory() as folder, closing(Dask(Path(folder))) as dask:
        for _ in range(count):
            dask.add_worker()
        with Workers(pool=(cluster := Cluster(dask.address))) as workers:
            while cluster.count() < count:
                time.sleep(0.1)
            yield workers


def on_processes(count: int) -> Workers:
    return Workers(pool=Processes(count))


def warm_up(_: int) -> None:
    for kind in "sift-fv", "sift-vlad":
        train(kind, ridge_examples(range(10), 96), {"k": 2}, keep_useless=True)


def cpu_s() -> float:
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:2]) for process in family)


def timed(job: Callable[[Workers], Any], workers: Workers) -> tuple[Any, float, float]:
    wall, cpu = time.perf_counter(), cpu_s()
    return job(workers), time.perf_counter() - wall, cpu_s() - cpu


def race(folder: Path, images: int) -> None:
    for seed in range(images):
        path = folder / ("Fake" if seed % 2 else "Live") / f"{seed}.png"
        path.parent.mkdir(exist_ok=True)
        pixels = ridges(500, 500, seed, attack=seed % 2 == 1) * 255
        PIL.Image.fromarray(pixels.astype(np.uint8)).save(path, compress_level=1)
    examples = image_examples(folder)[0]
    few = examples[:: images // 40]
    detector = train("sift-fv", few, {"k": 64}, keep_useless=True)
    rows = [Row(f"{seed}", Recipe("sift-vlad", {"k": 16}, seed)) for seed in range(6)]

    def score(workers: Workers) -> bytes:
        return score_data(detector, examples, workers=workers)[0].to_csv()

    def study(workers: Workers) -> list[str]:
        partitions = [as_given("all", "", few, few, 0)]
        with tempfile.TemporaryDirectory() as out:
            cells = run_grid(rows, partitions, Path(out), workers=workers).values()
        assert all(isinstance(cell, Cell) for cell in cells), cells
        return [cell.version for cell in cells if isinstance(cell, Cell)]

    jobs = {f"score {images} images": score, f"grid of {len(rows)} models": study}
    print(f"{'':30}{'one: wall s':>12}{'CPU s':>7}{'two: wall s':>13}{'CPU s':>7}{'ratio':>7}")
    results: dict[str, Any] = {}
    for place, start in {"processes": on_processes, "Dask": on_dask}.items():
        times: dict[str, list[float]] = {name: [] for name in jobs}
        for count in 1, 2:
            with start(count) as workers:
                list(workers.map(warm_up, range(count), long=True))
                for name, job in jobs.items():
                    result, *seconds = timed(job, workers)
                    assert results.setdefault(name, result) == result, f"{name} differs"
                    times[name] += seconds
        for name, (one, one_cpu, two, two_cpu) in times.items():
            figures = f"{one:12.1f}{one_cpu:7.1f}{two:13.1f}{two_cpu:7.1f}{one / two:7.2f}"
            print(f"{place:10}{name:20}{figures}")
    print("All four gave the same scores and models.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--images", type=int, default=600, help="of 500 x 500; at least 40")
    with tempfile.TemporaryDirectory() as folder:
        race(Path(folder), parser.parse_args().images)


if __name__ == "__main__":
    main()
