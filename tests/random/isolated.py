"""Runs each test file of a project under pytest, in a process of its own.

testsift does not follow what one file leaves behind for another. The processes are forks of one
pytest that has read its settings, which is many times quicker than starting it for each.
"""

import gc
import importlib
import os
import sys
import tempfile
from pathlib import Path
from typing import IO

import pytest
from _pytest.config import default_plugins

UNUSED_PLUGINS = ["cacheprovider", "unraisableexception", "faulthandler", "junitxml", "debugging"]

for plugin in default_plugins:
    importlib.import_module(f"_pytest.{plugin}")


def run(root: Path, certain: list[str]) -> dict[str, bool]:
    """Whether each file passes. The `certain` ones count even if pytest does not get to them."""
    with tempfile.TemporaryFile("a+", buffering=1) as log:
        if status_of_fork() is None:
            status = 1
            try:
                status = as_python_m_pytest(root, Forker(root, certain, log))
            finally:
                os._exit(status)
        log.seek(0)
        lines = [line.split() for line in log]
    passing = [pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED]
    ended = {line[0]: int(line[1]) in passing for line in lines if len(line) == 2}
    return dict.fromkeys(certain, False) | ended


def status_of_fork() -> int | None:
    """Returns at once in the child, and in the parent when the child has ended."""
    child = os.fork()
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) if child else None


def as_python_m_pytest(root: Path, plugin: object) -> int:
    gc.disable()
    os.chdir(root)
    sys.path[0] = str(root)
    for stream in [1, 2]:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    quick = ["--assert=plain", "--tb=no", "-s", *(f"-pno:{name}" for name in UNUSED_PLUGINS)]
    return pytest.main(quick, plugins=[plugin])


class Forker:
    """Writes to the log the name of each collected file, and then each name with a status."""

    def __init__(self, root: Path, certain: list[str], log: IO[str]) -> None:
        self.root, self.certain, self.log = root, certain, log
        self.only: Path | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        if status_of_fork() is None:
            session.config.option.collectonly = True
            return
        self.log.seek(0)
        for file in sorted({*self.certain, *self.log.read().split()}):
            status = status_of_fork()
            if status is None:
                self.only = self.root / file
                return
            print(file, status, file=self.log)
        os._exit(0)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        # Naming the file to pytest would bypass the project's own rules.
        return True if self.only and not self.only.is_relative_to(collection_path) else None

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if self.only is None and isinstance(collector, pytest.File):
            print(collector.path.relative_to(self.root), file=self.log)
