"""`testsift spx plan` on projects of 65,536 callables, all reached from the test root."""

import json
import subprocess
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from timing import Bench, Command, Goal, Row, check, measure

CALLABLES = 65_536


def function(name: str, body: str, parameters: str = "n: i64") -> str:
    signature = f"fn {name.split('.')[-1]}({parameters}) -> i64"
    return f'\n@id("bench.{name}")\n{signature}\n{{\n    {body}\n}}\n'


def write_project(root: Path, callables: int, modules: int) -> None:
    """Each module is one chain of calls, which the test root starts."""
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
    for name, text in files.items():
        (root / name).write_text(text)


def rows(bench: Bench) -> Iterator[Row]:
    for modules in (1, 1024):
        root = bench.fresh_directory("planning")
        plan = Command([bench.testsift, "spx", "plan", "--intents", "intents.json"], root)
        write_project(root, CALLABLES + 1, modules)
        over = subprocess.run(plan.words, cwd=root, capture_output=True, text=True, check=False)
        check("SPX-G240" in over.stderr and not over.stdout, "one callable more is not refused")
        write_project(root, CALLABLES, modules)
        document = json.loads(plan.output())
        reached = document["candidate_reachable_callable_count"]
        check(reached == CALLABLES - 1 and document["selected"], "the plan is wrong")
        [ours] = measure(bench, plan)
        work = f"`spx plan`, {CALLABLES:,} callables in {modules:,} module{'s' * (modules > 1)}"
        yield Row(work, ours, goal=Goal("1 s", max_ms=1000))
