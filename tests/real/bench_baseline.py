#!/usr/bin/env python3
"""Measures `select --baseline` on Mbed TLS beside a clean build of the same tree."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from functions import SUBJECTS, Tree, parse, with_trap

RUNS = 9


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak_mib: float


def measure(*command: str | Path) -> Cost:
    """The cost of a command that must succeed, with all that it starts."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return Cost(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )


def children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def main() -> int:
    args = parse(argparse.ArgumentParser(description=__doc__), "bench-baseline")

    # Without optimisation the build is quickest and the objects are largest.
    tree = Tree(next(subject for subject in SUBJECTS if subject.name == "mbedtls"), "-O0", args)
    shutil.rmtree(tree.root, ignore_errors=True)
    before = children_cpu()
    tree.make()
    build = children_cpu() - before
    tree.testsift("snapshot", "-o", "baseline")
    edited = tree.source / "library/aes.c"
    edited.write_text(with_trap(edited.read_text(), "mbedtls_aes_crypt_cbc"))
    tree.rebuild()

    where = ("--project-root", tree.source, "-B", tree.build)
    runs = [
        measure(args.testsift, "select", "--baseline", tree.root / "baseline", *where)
        for _ in range(RUNS)
    ]
    cpu, wall = statistics.median(r.cpu for r in runs), statistics.median(r.wall for r in runs)
    peak = max(r.peak_mib for r in runs)
    print(f"clean build: {build:.1f} s CPU")
    print(f"comparison:  {cpu:.3f} s CPU ({cpu / build:.2%}), {wall:.3f} s wall, {peak:.0f} MiB")
    return 0 if cpu < build / 100 and peak < 200 else 1


if __name__ == "__main__":
    sys.exit(main())
