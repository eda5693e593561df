"""The pytest plugin that narrows collection to the selected files and reports what happens.

It judges nothing: testsift reconciles the events with the collection and the exit status.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from testsift_launch import Events

MAX_TEXT = 16_384

# Plugins without which a test can pass or skip when it should fail, by their markers and settings.
NEEDED_FOR = {
    "timeout": ("timeout",),
    "asyncio": ("asyncio", "asyncio_mode"),
    "anyio": ("anyio",),
    "trio": ("trio", "trio_mode"),
}


class Hook:
    def __init__(self, manifest: dict[str, Any], installed: list[str], emit: Events) -> None:
        self._root = Path(manifest["workspace"])
        self._excluded = {self._root / path for path in manifest["excluded"]}
        self._ids = None if manifest["ids"] is None else Counter(manifest["ids"])
        self._installed = installed
        self._unloaded = [name for name in installed if name not in manifest["plugins"]]
        self._emit = emit
        self._may_run = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_parse(self) -> Generator[None, Any, None]:
        error = (yield).exception
        if isinstance(error, pytest.UsageError):
            text = str(error)
            may_need_plugin = "unrecognized arguments" in text and self._unloaded
            if may_need_plugin or "Missing required plugins" in text:
                self._refuse_without(self._unloaded)
            else:
                self._emit("refusal", "invalid_config", "")
        elif type(error).__name__ == "ConftestImportFailure":
            self._emit("refusal", "collection_error", "")

    def _refuse_without(self, plugins: list[str]) -> None:
        names = ", ".join(f'"{name}"' for name in plugins)
        hint = f"to load installed plugins, put in testsift.toml: pytest.plugins = [{names}]"
        self._emit("refusal", "missing_plugin", hint if plugins else "")

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        config = session.config
        self._emit("config", self._relative(config.inipath) if config.inipath else "")
        loaded = {name for name, plugin in config.pluginmanager.list_name_plugin() if plugin}
        self._unloaded = [name for name in self._unloaded if name not in loaded]
        for name in self._installed:
            self._emit("plugin", name, name not in self._unloaded)
        # Before 8.4, pytest skips an async test that an unloaded plugin might have run and failed.
        if self._unloaded and hasattr(pytest, "PytestUnhandledCoroutineWarning"):
            rule = "error::pytest.PytestUnhandledCoroutineWarning"
            config.addinivalue_line("filterwarnings", rule)
        # pytest does not ask whether to ignore the paths that it starts from.
        config.args[:] = [start for start in config.args if not self._is_excluded(start)]

    def _is_excluded(self, start: str) -> bool:
        path = Path(os.path.abspath(start.partition("::")[0]))
        return not self._excluded.isdisjoint([path, *path.parents])

    def _relative(self, path: Path) -> str:
        text, prefix = str(path), f"{self._root}/"
        return text[len(prefix) :] if text.startswith(prefix) else ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        # No answer leaves the project's own rules in force, which naming files would bypass.
        return True if collection_path in self._excluded else None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            kind = "collect_error" if report.failed else "collect_skip"
            self._emit(kind, report.nodeid, explanation(report))

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self._emit("deselected", len(items))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            self._emit("collected", item.nodeid, self._relative(item.path))
        used = {marker.name for item in session.items for marker in item.iter_markers()}
        used.update(getattr(session.config, "_get_unknown_ini_keys", tuple)())
        needed = [name for name in self._unloaded if used.intersection(NEEDED_FOR.get(name, ()))]
        if needed:
            self._refuse_without(needed)
        self._may_run = self._ids == Counter(self._emit.text(item.nodeid) for item in session.items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        # An answer replaces pytest's loop, so nothing runs but exactly the collected tests.
        return None if self._may_run or session.config.option.collectonly else True

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        is_subtest = type(report).__name__.lower() == "subtestreport"
        self._emit(
            "report",
            report.nodeid,
            "subtest" if is_subtest else str(report.when),
            report.outcome,
            hasattr(report, "wasxfail"),
            max(0, int(report.duration * 1e6)),
            explanation(report),
        )

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(
        self, session: pytest.Session, exitstatus: int
    ) -> Generator[None, Any, None]:
        if (yield).exception is None:
            self._emit("finish", int(exitstatus), session.testscollected, session.testsfailed)


def explanation(report: pytest.TestReport | pytest.CollectReport) -> str:
    if hasattr(report, "wasxfail"):
        return f"expected to fail: {report.wasxfail}"[:MAX_TEXT]
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2][:MAX_TEXT]
    return report.longreprtext[-MAX_TEXT:] if report.longrepr else ""
