#!/usr/bin/env python3
"""Time `testsift spx plan` on projects of 65,536 callables, all reached from the test root.

    bench_plan.py TESTSIFT [RUNS]

Each run is a new process that reads the sources, applies one intention and prints the plan.
It fails unless the plan is right, and unless one callable more gives SPX-G240.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

CALLABLES = 65_536


def function(name: str, body: str, parameters: str = "n: i64") -> str:
    signature = f"fn {name.split('.')[-1]}({parameters}) -> i64"
    return f'\n@id("bench.{name}")\n{signature}\n{{\n    {body}\n}}\n'


def write_project(root: Path, callables: int, modules: int) -> int:
    """Each module is one chain of calls, which the test root starts. Returns the bytes written."""
    count = callables - 2
    starts = [count * module // modules for module in range(modules + 1)]
    files = {"app.spx": "module app;\n" + function("app.main", "0", "")}
    imports, statements = "", ""
    for module, (first, end) in enumerate(pairwise(starts)):
        chain = (function(f"f{n}", f"f{n + 1}(n + 1)") for n in range(first, end - 1))
        last = function(f"f{end - 1}", "n")
        files[f"m{module:04}.spx"] = f"module m{module};\n{''.join(chain)}{last}"
        imports += f'use function @id("bench.f{first}") from m{module} as f{first};\n'
        statements += f"let r{module} = f{first}(0);\n    "
    files["tests.spx"] = f"module tests;\n{imports}" + function("tests.main", statements + "0", "")
    files["semaprax.toml"] = (
        'schema = "semaprax.project.v1"\nname = "bench"\nentry = "app"\n'
        f'sources = {json.dumps(sorted(files))}\nweb_exports = ["bench.f0"]\ntests = ["tests"]\n'
    )
    body = {"kind": "i64", "value": 7}
    intent = {"kind": "replace_function_body", "target": f"bench.f{count - 1}", "body": body}
    (root / "intents.json").write_text(json.dumps([intent]))
    return sum((root / name).write_text(text) for name, text in files.items())


def plan(testsift: str, root: Path) -> tuple[subprocess.CompletedProcess[str], float, float]:
    """The process, its wall time and its CPU time."""
    command = [testsift, "-C", str(root), "spx", "plan", "--intents", "intents.json"]
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return done, wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(testsift: str, modules: int, runs: int) -> None:
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        size = write_project(root, CALLABLES, modules)
        results = [plan(testsift, root) for _ in range(runs)]
        for done, _, _ in results:
            document = json.loads(done.stdout or sys.exit(done.stderr))
            reached = document["candidate_reachable_callable_count"]
            if reached != CALLABLES - 1 or not document["selected"]:
                sys.exit(f"a wrong plan: {done.stdout}")
        write_project(root, CALLABLES + 1, modules)
        over = plan(testsift, root)[0]
        if "SPX-G240" not in over.stderr or over.stdout:
            sys.exit(f"one callable more was not refused: {over.stderr}")
    wall = statistics.median(seconds for _, seconds, _ in results)
    cpu = statistics.median(seconds for _, _, seconds in results)
    print(f"{modules:5} modules, {size / 2**20:.1f} MiB: {wall:.2f} s wall, {cpu:.2f} s CPU")


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    runs = int(sys.argv[2]) if len(sys.argv) == 3 else 7
    print(f"{CALLABLES} callables, median of {runs} runs; one more is SPX-G240")
    for modules in (1, 16, 1024):
        measure(str(Path(sys.argv[1]).resolve()), modules, runs)


if __name__ == "__main__":
    main()
