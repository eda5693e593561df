#!/usr/bin/env python3
"""Times a cold `select` on Mbed TLS beside Ninja's no-op on the same tree.

Cold means that testsift has no cache, while the files are in the page cache. The programs take
turns, so that both see the same machine.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import projects
from projects import run

CHANGED = "tests/suites/test_suite_aes.cbc.data"


def timed(command: list[str], cwd: Path) -> tuple[float, float]:
    """Wall time and CPU time, in milliseconds."""
    start = time.perf_counter()
    child = subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    wall = time.perf_counter() - start
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        sys.exit(f"{command} exited with {child.returncode}")
    return 1000 * wall, 1000 * (usage.ru_utime + usage.ru_stime)


def peak_mib(command: list[str], cwd: Path) -> float:
    """A child of this script would start out with the script's own peak, so `time` measures."""
    run("/usr/bin/time", "-o", "peak", "-f", "%M", *command, cwd=cwd)
    return int((cwd / "peak").read_text()) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=101)
    parser.add_argument("--work", type=Path, default=projects.TOOLS / "bench-mbedtls")
    parser.add_argument("--testsift", type=Path, help="the binary [default: build it]")
    args = parser.parse_args()
    testsift = str((args.testsift or projects.release_binary()).resolve())
    root = args.work.resolve()
    projects.build(projects.PROJECTS["mbedtls"], root, "Ninja", "-O0", os.cpu_count() or 1)
    (root / "tests.json").write_text(run("ctest", "--show-only=json-v1", cwd=root / "build"))
    (root / "changed").write_text(CHANGED + "\n")

    where = ["--project-root", "source", "--build-root", "build"]
    select = [testsift, "select", *where, "--changed-files", "changed", "--format", "names"]
    commands = {
        "`ninja`, with nothing to do": ["ninja", "-C", "build"],
        "`testsift select`, CTest's list given": [*select, "--ctest-info", "tests.json"],
        "`testsift select`, starting CTest": select,
    }
    ninja, given, _ = commands.values()
    if "no work to do" not in run(*ninja, cwd=root) or run(*given, cwd=root) != "aes.cbc-suite\n":
        sys.exit("the tree is not current, or the selection is wrong")

    rounds = [[timed(command, root) for command in commands.values()] for _ in range(args.rounds)]
    print("| | Wall | CPU | Wall against Ninja | Peak memory |\n|---|---|---|---|---|")
    walls = []
    for (name, command), samples in zip(commands.items(), zip(*rounds)):
        wall, cpu = map(statistics.median, zip(*samples))
        walls.append(wall)
        ratio, peak = wall / walls[0], peak_mib(command, root)
        print(f"| {name} | {wall:.1f} ms | {cpu:.1f} ms | {ratio:.2f} | {peak:.1f} MiB |")
    run(testsift, "snapshot", "--graph-only", *where, "-o", "graph", cwd=root)
    print(f"\nThe graph packs into {(root / 'graph').stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
