"""The Semaprax interpreter, with fuel on, beside CPython and wasmi on the same algorithms.

Each runs as a whole process, from source text. The Python that runs this script is the peer, and its
answer is what the other two must give.
"""

import platform
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import projects
from timing import Bench, Command, Goal, Row, check, measure

MAX_STEPS = "100000000"
LARGE_PROJECT_FUNCTIONS = 65_536


@dataclass(frozen=True)
class Algorithm:
    """One computation in all three languages. Each defines `answer()`."""

    name: str
    semaprax: str
    python: str
    wasm: str
    """Indexes and branches as the Semaprax does, but does not check for overflow."""


ALGORITHMS = [
    Algorithm(
        "recursion",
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
        """
(func $fib (param $n i64) (result i64)
  (if (result i64) (i64.lt_s (local.get $n) (i64.const 2))
    (then (local.get $n))
    (else (i64.add (call $fib (i64.sub (local.get $n) (i64.const 1)))
                   (call $fib (i64.sub (local.get $n) (i64.const 2)))))))
(func (export "answer") (result i64) (call $fib (i64.const 32)))
""",
    ),
    Algorithm(
        "loops",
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
        """
(func (export "answer") (result i64) (local $steps i64) (local $start i64) (local $n i64)
  (local.set $start (i64.const 1))
  (loop $starts
    (if (i64.ne (local.tee $n (local.get $start)) (i64.const 1))
      (then (loop $step
        (if (i64.eqz (i64.rem_s (local.get $n) (i64.const 2)))
          (then (local.set $n (i64.div_s (local.get $n) (i64.const 2))))
          (else (local.set $n (i64.add (i64.mul (i64.const 3) (local.get $n)) (i64.const 1)))))
        (local.set $steps (i64.add (local.get $steps) (i64.const 1)))
        (br_if $step (i64.ne (local.get $n) (i64.const 1))))))
    (local.set $start (i64.add (local.get $start) (i64.const 1)))
    (br_if $starts (i64.lt_s (local.get $start) (i64.const 40000))))
  (local.get $steps))
""",
    ),
    Algorithm(
        "byte scanning",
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
        """
(memory 1)
(func $words (param $length i32) (result i64)
  (local $count i64) (local $inside i32) (local $at i32) (local $value i32) (local $letter i32)
  (loop $bytes
    (local.set $value (i32.load8_u (local.get $at)))
    (local.set $letter (if (result i32) (i32.ge_u (local.get $value) (i32.const 97))
      (then (i32.le_u (local.get $value) (i32.const 122)))
      (else (i32.const 0))))
    (if (local.get $letter) (then (if (i32.eqz (local.get $inside))
      (then (local.set $count (i64.add (local.get $count) (i64.const 1)))))))
    (local.set $inside (local.get $letter))
    (local.set $at (i32.add (local.get $at) (i32.const 1)))
    (br_if $bytes (i32.lt_u (local.get $at) (local.get $length))))
  (local.get $count))
(func (export "answer") (result i64) (local $at i32) (local $total i64) (local $pass i32)
  (loop $fill
    (i32.store8 (local.get $at) (select (i32.const 32) (i32.const 101)
      (i32.eq (i32.rem_u (i32.mul (local.get $at) (local.get $at)) (i32.const 7)) (i32.const 1))))
    (local.set $at (i32.add (local.get $at) (i32.const 1)))
    (br_if $fill (i32.lt_u (local.get $at) (i32.const 60000))))
  (loop $passes
    (local.set $total (i64.add (local.get $total) (call $words (i32.const 60000))))
    (local.set $pass (i32.add (local.get $pass) (i32.const 1)))
    (br_if $passes (i32.lt_s (local.get $pass) (i32.const 45))))
  (local.get $total))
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


def large_project() -> str:
    """Functions in a binary tree of calls, which the one test runs in full."""
    count = LARGE_PROJECT_FUNCTIONS - 3
    functions = ["fn answer() -> i64 { f1(1) }"]
    for n in range(1, count + 1):
        calls = "".join(f" + f{child}(x)" for child in (2 * n, 2 * n + 1) if child <= count)
        functions.append(f'@id("bench.f{n}")\nfn f{n}(x: i64) -> i64\n{{\n    x{calls}\n}}\n')
    return "\n".join(functions)


def rows(bench: Bench) -> Iterator[Row]:
    root = bench.fresh_directory("interpreter")
    crate = ("--manifest-path", "tests/bench/wasmi/Cargo.toml", "--target-dir", "target")
    wasmi = Command([projects.cargo_build(*crate) / "wasmi-peer", "answer.wat"], root)
    test = Command([bench.testsift, "spx", "test", ".", "--max-steps", MAX_STEPS], root)
    peer = f"{platform.python_implementation()} {platform.python_version()}"
    for algorithm in ALGORITHMS:
        script = algorithm.python + "print(answer())"
        python = Command([sys.executable, "-I", "-S", "-c", script], root)
        expected = python.output().strip()
        write_project(root, algorithm.semaprax, expected)
        (root / "answer.wat").write_text(f"(module {algorithm.wasm})")
        check(wasmi.output().strip() == expected, f"wasmi's answer for {algorithm.name} is wrong")
        ours, cpython, wasm = measure(bench, test, python, wasmi)
        work = f"`spx test`, {algorithm.name}"
        yield Row(work, ours, peer, cpython, Goal.times(1 / 3, cpython))
        yield Row("the same", ours, "wasmi with fuel", wasm)
    write_project(root, large_project(), str(LARGE_PROJECT_FUNCTIONS - 3))
    [ours] = measure(bench, test)
    yield Row(f"`spx test`, {LARGE_PROJECT_FUNCTIONS:,} functions", ours)
