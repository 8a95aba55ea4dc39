"""`swirbox pad metrics` on large score files, beside csv.DictReader and scikit-learn's DET curve.

The baseline gives only the D-EER: no species, no intervals and no checks. Both start a process.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from pad.metrics.scores import Scores

BASELINE = """
import csv, json, sys
from sklearn.metrics import det_curve
rows = list(csv.DictReader(open(sys.argv[1])))
truth, scores = [r["is_bonafide"] == "True" for r in rows], [float(r["score"]) for r in rows]
apcer, bpcer, _ = det_curve(truth, scores)
at = abs(apcer - bpcer).argmin()
print(json.dumps({"d_eer": (apcer[at] + bpcer[at]) / 2}))
"""


def score_file(rows: int, subjects: int) -> bytes:
    rng = np.random.default_rng(0)
    species = rng.choice(
        ["", *(f"group/material_{n}" for n in range(27))], rows, p=[0.73] + [0.01] * 27
    )
    return Scores(
        [f"S{n}" for n in rng.integers(subjects, size=rows).tolist()],
        [f"captures/{n:08}.png" for n in range(rows)],
        species.tolist(),
        rng.normal(size=rows) + 3 * (species == ""),
    ).to_csv()


def best_of_three(*command: str | Path) -> tuple[float, float]:
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        output = subprocess.run(command, check=True, capture_output=True).stdout
        seconds.append(time.perf_counter() - start)
    return min(seconds), json.loads(output)["d_eer"]


def main() -> None:
    swirbox = Path(sys.executable).with_name("swirbox")
    print(f"{'rows':>10}{'subjects':>10}{'swirbox':>10}{'baseline':>10}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "scores.csv")
        for rows, subjects in (10_000, 300), (1_000_000, 5_000), (1_000_000, 1_000_000):
            file.write_bytes(score_file(rows, subjects))
            ours, d_eer = best_of_three(swirbox, "pad", "metrics", file, "--json")
            theirs, expected = best_of_three(sys.executable, "-c", BASELINE, file)
            assert abs(d_eer - expected) < 1e-3, (d_eer, expected)
            print(f"{rows:10,}{subjects:10,}{ours:9.2f}s{theirs:9.2f}s{theirs / ours:7.1f}x")


if __name__ == "__main__":
    main()
