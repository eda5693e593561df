#!/usr/bin/env python3
"""Times the Semaprax interpreter, with fuel on, against CPython on the same algorithms.

Usage: tests/bench/interpreter.py [TESTSIFT] [ROUNDS]

Both sides run as whole processes, in turn. The Python that runs this script is the peer. Its
answer is what the Semaprax test must equal, so a wrong answer is an error and not a time.
"""

import os
import platform
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

MAX_STEPS = "100000000"
LARGE_PROJECT_FUNCTIONS = 65_536


@dataclass(frozen=True)
class Algorithm:
    """One computation in both languages. Each defines `answer()`."""

    name: str
    semaprax: str
    python: str


ALGORITHMS = [
    Algorithm(
        "recursion: Fibonacci of 32",
        """
fn fib(n: i64) -> i64 { if n < 2 { n } else { fib(n - 1) + fib(n - 2) } }
fn answer() -> i64 { fib(32) }
""",
        """
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)
def answer():
    return fib(32)
""",
    ),
    Algorithm(
        "loops: Collatz steps below 40,000",
        """
fn answer() -> i64 {
    let mut steps = 0;
    let mut start = 1;
    while start < 40000 {
        let mut n = start;
        while n != 1 { n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 }; steps = steps + 1; 0 }
        start = start + 1;
        0
    }
    steps
}
""",
        """
def answer():
    steps = 0
    for n in range(1, 40000):
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
    return steps
""",
    ),
    Algorithm(
        "byte scanning: words in 60,000 bytes, 45 times",
        """
fn words(text: borrow Slice<u8>) -> i64 {
    let mut count = 0;
    let mut inside = false;
    let mut at = 0usize;
    let length = byte_len(text);
    while at < length {
        let letter = match byte_get(text, at) {
            Option::Some { value } => value >= 97u8 && value <= 122u8,
            Option::None {} => false,
        };
        count = if letter && !inside { count + 1 } else { count };
        inside = letter;
        at = at + 1usize;
        0
    }
    count
}
fn answer() -> i64 {
    let mut text = bytes_zeroed(60000usize);
    let mut at = 0usize;
    while at < 60000usize {
        text = bytes_set(text, at, if at * at % 7usize == 1usize { 32u8 } else { 101u8 });
        at = at + 1usize;
        0
    }
    let view = bytes_as_slice(text);
    let mut total = 0;
    let mut pass = 0;
    while pass < 45 { total = total + words(view); pass = pass + 1; 0 }
    total
}
""",
        """
def words(text):
    count, inside = 0, False
    for value in text:
        letter = value >= 97 and value <= 122
        if letter and not inside:
            count += 1
        inside = letter
    return count
def answer():
    text = bytes(32 if at * at % 7 == 1 else 101 for at in range(60000))
    return sum(words(text) for _ in range(45))
""",
    ),
]

MANIFEST = """\
schema = "semaprax.project.v8"
name = "bench"
version = "0.1.0"
profile = "owned-data-api.v1"
entry = "app"
sources = ["app.spx", "tests.spx"]
web_exports = []
tests = ["tests"]
"""


def write_project(directory: Path, functions: str, expected: str) -> None:
    """Writes a project whose one test passes if `answer()` is `expected`."""
    (directory / "semaprax.toml").write_text(MANIFEST)
    (directory / "app.spx").write_text('module app; @id("app") fn main() -> i64 { 0 }')
    main = f'@id("main") fn main() -> i64 {{ answer() - {expected} }}'
    (directory / "tests.spx").write_text(f"module tests;\n{functions}\n{main}\n")


def timed(command: list[str]) -> tuple[float, float]:
    """The CPU and wall seconds of a command that must succeed."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        sys.exit(f"{command[:3]} exited with {child.returncode}")
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - started


def best(commands: list[list[str]], rounds: int) -> list[tuple[float, float]]:
    """The least CPU and wall time of each command, taking the commands in turn."""
    samples = [[timed(command) for command in commands] for _ in range(rounds)]
    return [
        (min(cpu for cpu, _ in times), min(wall for _, wall in times))
        for times in zip(*samples, strict=True)
    ]


def shown(times: tuple[float, float]) -> str:
    return f"{times[0] * 1000:.0f} ms ({times[1] * 1000:.0f} ms)"


def large_project() -> str:
    """Functions in a binary tree of calls, which the one test runs in full."""
    count = LARGE_PROJECT_FUNCTIONS - 3
    functions = ["fn answer() -> i64 { f1(1) }"]
    for n in range(1, count + 1):
        calls = "".join(f" + f{child}(x)" for child in (2 * n, 2 * n + 1) if child <= count)
        functions.append(f'@id("bench.f{n}")\nfn f{n}(x: i64) -> i64\n{{\n    x{calls}\n}}\n')
    return "\n".join(functions)


def main() -> None:
    testsift = sys.argv[1] if len(sys.argv) > 1 else "target/release/testsift"
    rounds = int(sys.argv[2]) if len(sys.argv) > 2 else 7
    peer = f"{platform.python_implementation()} {platform.python_version()}"
    print(f"CPU time (wall time), best of {rounds}\n")
    print(f"| Algorithm | testsift | {peer} | Times as fast, by CPU |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        test = [testsift, "spx", "test", directory, "--max-steps", MAX_STEPS]
        for algorithm in ALGORITHMS:
            python = [sys.executable, "-I", "-S", "-c", algorithm.python + "print(answer())"]
            expected = subprocess.check_output(python, text=True).strip()
            write_project(Path(directory), algorithm.semaprax, expected)
            ours, theirs = best([test, python], rounds)
            ratio = theirs[0] / ours[0]
            print(f"| {algorithm.name} | {shown(ours)} | {shown(theirs)} | {ratio:.1f} |")
        write_project(Path(directory), large_project(), str(LARGE_PROJECT_FUNCTIONS - 3))
        [times] = best([test], rounds)
        print(f"\nChecking and running {LARGE_PROJECT_FUNCTIONS:,} functions: {shown(times)}")


if __name__ == "__main__":
    main()
