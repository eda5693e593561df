"""Fetches the real projects that the checks and the benchmark use, outside the repository."""

from __future__ import annotations

import os
import subprocess
import sys
import tarfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
TOOLS = Path(os.environ.get("TESTSIFT_TOOLS", Path.home() / ".cache/testsift-tests"))
VERSIONS = {"jinja2": "3.1.6", "toolz": "1.2.0", "boltons": "26.2.0", "sympy": "1.14.0"}


def run(*command: str | Path, cwd: Path | None = None, stdin: str | None = None) -> str:
    """What a command that must succeed prints."""
    return subprocess.run(
        command, cwd=cwd, input=stdin, stdout=subprocess.PIPE, check=True, errors="replace"
    ).stdout


def build(*what: str) -> Path:
    """Builds in release mode, and returns the directory of the results."""
    run("cargo", "build", "--quiet", "--release", *what, cwd=REPOSITORY)
    return REPOSITORY / "target/release"


def checkout(name: str, parent: Path) -> Path:
    """Unpacks a project's source distribution below `parent`, and commits it."""
    stem, downloads = f"{name}-{VERSIONS[name]}", TOOLS / "sdists"
    archive = downloads / f"{stem}.tar.gz"
    if not archive.exists():
        pip = (sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", name)
        run(*pip, "-d", downloads, f"{name}=={VERSIONS[name]}")
    with tarfile.open(archive) as opened:
        opened.extractall(parent, filter="data")
    root = parent / stem
    run("git", "init", "-q", cwd=root)
    commit(root)
    return root


def commit(root: Path) -> None:
    run("git", "add", "-A", cwd=root)
    author = ("-c", "user.name=check", "-c", "user.email=check@example.com")
    run("git", *author, "commit", "-q", "--allow-empty", "-m", "state", cwd=root)
