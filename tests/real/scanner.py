"""Compares the import scanner with Python's `ast`, on this interpreter's standard library and on
four real projects. Run it with each Python version of interest, 3.11 or newer.
"""

from __future__ import annotations

import ast
import sys
import sysconfig
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from projects import PYTHON_VERSIONS, cargo_build, checkout, run


def imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                parts = (part for part in (node.module, alias.name) if part and part != "*")
                yield "." * node.level + ".".join(parts)


def compare(name: str, top: Path, scanner: Path) -> bool:
    files = [file for file in sorted(top.rglob("*.py")) if "site-packages" not in file.parts]
    lines = run(scanner, stdin="".join(f"{file}\n" for file in files)).split("\n")
    parsed = total = differing = 0
    for file, line in zip(files, lines):
        try:
            expected = Counter(imports(ast.parse(file.read_bytes())))
        except (SyntaxError, ValueError):
            continue  # Python's own tests hold files that are broken on purpose.
        found = Counter(line.split())
        parsed, total = parsed + 1, total + sum(expected.values())
        if found != expected:
            differing += 1
            print(f"  {file}: missed {list(expected - found)}, extra {list(found - expected)}")
    print(f"{name}: {parsed} files, {total} imports, {differing} files differ")
    return total > 0 and differing == 0


def main() -> int:
    warnings.simplefilter("ignore")
    built = cargo_build("-p", "testsift-core", "--example", "python_imports")
    scanner = built / "examples/python_imports"
    with tempfile.TemporaryDirectory() as scratch:
        trees = {f"Python {sys.version.split()[0]}": Path(sysconfig.get_path("stdlib"))}
        trees.update({name: checkout(name, Path(scratch)) for name in PYTHON_VERSIONS})
        agreed = [compare(name, top, scanner) for name, top in trees.items()]
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
