"""Times a cold `testsift select` on SymPy against `ruff analyze graph`, in turns.

Neither keeps a cache, and the files are in the page cache for both. Run tests/setup first.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from projects import TOOLS, build, checkout, run

ROUNDS = 15
MAX_MIB = 100


def measure(command: list[str], root: Path) -> tuple[float, float, float]:
    """Wall time and CPU time in milliseconds, child processes included, and peak memory in MiB."""
    start = time.perf_counter()
    child = subprocess.Popen(
        command, cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    wall = time.perf_counter() - start
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        raise RuntimeError(f"{command} exited with {child.returncode}")
    return 1000 * wall, 1000 * (usage.ru_utime + usage.ru_stime), usage.ru_maxrss / 1024


def main() -> int:
    ruff = str(TOOLS / "lint/bin/ruff")
    commands = {
        "testsift": [str(build("-p", "testsift") / "testsift"), "select", "--format", "names"],
        run(ruff, "--version").strip(): [ruff, "analyze", "graph", "--isolated"],
    }
    with tempfile.TemporaryDirectory() as scratch:
        root = checkout("sympy", Path(scratch))
        with (root / "sympy/physics/optics/waves.py").open("a") as module:
            module.write("\n# changed\n")
        rounds = [[measure(command, root) for command in commands.values()] for _ in range(ROUNDS)]
    walls, peaks = [], []
    for name, samples in zip(commands, zip(*rounds)):
        wall, cpu, memory = zip(*samples)
        walls.append(statistics.median(wall))
        peaks.append(max(memory))
        times = f"{walls[-1]:.0f} ms wall, {statistics.median(cpu):.0f} ms CPU"
        print(f"{name}: {times} (medians of {ROUNDS}), {peaks[-1]:.0f} MiB")
    return 0 if walls[0] < walls[1] and peaks[0] < MAX_MIB else 1


if __name__ == "__main__":
    sys.exit(main())
