"""Runs every timed benchmark, one after another. Leave the machine otherwise idle."""

import subprocess
import sys

CAPTURING = "capture aravis supervised deciding console lab background"
OTHERS = "commands store export replay sift networks metrics cluster"

failed = []
for name in f"{CAPTURING} {OTHERS}".split():
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
