"""A project on a disk: what testsift says of an edit to it, and what its tests really do."""

import json
import re
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import isolated
from plan import Plan
from python_plan import SETTINGS

# This linker starts quickest.
GOLD = [f"-DCMAKE_{kind}_LINKER_FLAGS=-fuse-ld=gold" for kind in ["EXE", "SHARED", "MODULE"]]
PLAIN_TEST = re.compile(r"tests/(unit/|system/)?test_[\dx]+\.py")


@dataclass(frozen=True)
class Results:
    tests: frozenset[str]
    failed: frozenset[str]

    @staticmethod
    def of(passed: dict[str, bool]) -> "Results":
        return Results(frozenset(passed), frozenset(name for name in passed if not passed[name]))


@dataclass(frozen=True)
class Answer:
    """The tests that testsift leaves room to fail; None for all, known or not."""

    mode: str
    tests: frozenset[str] | None
    report: str


class Subject(ABC):
    def __init__(self, plan: Plan, home: Path, testsift: Path) -> None:
        self.plan, self.home, self.binary = plan, home, testsift
        self.root, self.snapshot = home / "source", home / "snapshot"
        self.evidence: list[str | Path] = []
        plan.write(self.root)
        self.git("init", "-q")
        self.commit()

    @abstractmethod
    def results(self) -> Results | None:
        """Runs every test from scratch. None if the project is too broken to list them."""

    @abstractmethod
    def answers(self) -> Iterator[Answer]:
        """Asks testsift about the uncommitted edit, in several ways."""

    def call(self, *command: str | Path, check: bool = False) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            command, cwd=self.root, capture_output=True, text=True, errors="replace", check=False
        )
        if check and done.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
        return done

    def git(self, *arguments: str) -> str:
        settings = ["-c", "user.name=judge", "-c", "user.email=judge@example.org"]
        return self.call("git", *settings, *arguments, check=True).stdout

    def paths(self) -> list[str]:
        return self.git("ls-files").splitlines()

    def commit(self) -> None:
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "An edit")

    def revert(self) -> None:
        self.git("reset", "-q", "--hard")
        self.git("clean", "-qfd")

    def testsift(self, statuses: list[int], *arguments: str | Path) -> tuple[int, str]:
        done = self.call(self.binary, *arguments)
        if done.returncode not in statuses:
            sys.exit(f"testsift {arguments} in {self.root}: {done.returncode}\n{done.stderr}")
        return done.returncode, done.stdout

    def take_snapshot(self) -> None:
        self.testsift([0, 10, 11], "snapshot", *self.evidence, "-o", self.snapshot)

    def select(self, mode: str, *flags: str | Path) -> Answer:
        status, report = self.testsift([0, 10, 11], "select", "--format", "json", *flags)
        names = frozenset(test["name"] for test in json.loads(report)["tests"])
        return Answer(mode, None if status else names, report)

    def run(self, mode: str, *flags: str | Path) -> Answer:
        """A run vouches for the tests that it passes or leaves out, unless it ends in a fault."""
        file = self.home / "receipt.json"
        file.unlink(missing_ok=True)
        status, _ = self.testsift([0, 1, 4, 11], "run", "--receipt", file, *flags)
        if status == 11:
            return Answer(mode, None, "")
        receipt = json.loads(file.read_text())
        results = [result for part in receipt["parts"] for result in part["results"]]
        names = frozenset(result["test"] for result in results if result["status"] != "passed")
        return Answer(mode, None if receipt["outcome"] == "fault" else names, file.read_text())


class CMake(Subject):
    """The tree that testsift reads is built only now and then, so it is often stale."""

    def __init__(self, plan: Plan, home: Path, testsift: Path) -> None:
        super().__init__(plan, home, testsift)
        self.build = plan.rng.choice([self.root / "build", home / "build"])
        self.clean = home / "clean"
        self.evidence = ["--build-root", self.build]
        generator = plan.pick("Ninja", "Unix Makefiles")
        self.call(
            "cmake", "-B", self.build, "-G", generator, *plan.rng.choice([[], GOLD]), check=True
        )
        self.testsift([0, 1], "run", "--all", *self.evidence)

    def results(self) -> Results | None:
        self.empty_clean_tree()
        if self.call("cmake", "-B", self.clean, "-G", "Ninja", *GOLD).returncode:
            return None
        ninja: list[str | Path] = ["ninja", "-C", self.clean, "-k0"]
        listed = self.call(*ninja, "-t", "targets", "all").stdout
        targets = re.findall(r"^((?:test|data)\d+x): ", listed, re.MULTILINE)
        if "no known rule" in self.call(*ninja, "all", *targets).stderr:
            # Ninja starts nothing if an input is missing, but only some tests need that input.
            for target in targets:
                self.call(*ninja, target)
        report = self.clean / "report.xml"
        self.call("ctest", "--test-dir", self.clean, "--timeout", "20", "--output-junit", report)
        cases = ElementTree.parse(report).getroot().iter("testcase")
        return Results.of({case.attrib["name"]: case.attrib["status"] == "run" for case in cases})

    def empty_clean_tree(self) -> None:
        """Keeps only what CMake has found out about the compiler."""
        for path in [*self.clean.glob("*"), *self.clean.glob("CMakeFiles/*")]:
            if path.name in ["CMakeCache.txt", "CMakeFiles"] or path.name[0].isdigit():
                continue
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()

    def answers(self) -> Iterator[Answer]:
        baseline: list[str | Path] = [*self.evidence, "--baseline", self.snapshot]
        yield self.select("select --snapshot", "--snapshot", self.snapshot)
        yield self.select("select, not built", *self.evidence)
        yield self.select("select --baseline, not built", *baseline)
        step = self.plan.pick("", "build", "build", "part", "run", "run", "baseline", "no build")
        if step == "run":
            yield self.run("run", *self.evidence)
        elif step == "baseline":
            yield self.run("run --baseline", *baseline)
        elif step == "no build":
            yield self.run("run --no-build", *self.evidence, "--no-build")
        elif step == "build":
            self.call("cmake", "--build", self.build)
        elif step == "part":
            tests = [Path(path).stem for path in self.plan.files if re.match("tests/test", path)]
            self.call("cmake", "--build", self.build, "--target", self.plan.pick(*tests))
        if step not in ["", "no build"]:
            yield self.select("select, built", *self.evidence)
            yield self.select("select --baseline, built", *baseline)


class Pytest(Subject):
    def results(self) -> Results | None:
        present = [str(file.relative_to(self.root)) for file in self.root.glob("tests/**/*.py")]
        certain = [path for path in present if PLAIN_TEST.fullmatch(path)]
        return Results.of(isolated.run(self.root, certain))

    def answers(self) -> Iterator[Answer]:
        yield self.select("select")
        yield self.select("select --snapshot", "--snapshot", self.snapshot)
        yield self.select("select --baseline", "--baseline", self.snapshot)
        # Without its settings a project finds `src` under `run`, but not under plain pytest.
        if self.plan.chance(0.1) and any((self.root / name).exists() for name in SETTINGS):
            yield self.run("run", "--python", sys.executable)
        self.git("add", "-A")
        yield self.select("select --staged", "--staged")
