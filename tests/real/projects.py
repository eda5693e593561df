"""The real CMake projects that the long checks use, and how to fetch and build them.

They come from Debian 12's source packages and are kept outside the repository.
"""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
TOOLS = Path(os.environ.get("TESTSIFT_TOOLS", Path.home() / ".cache/testsift-tests"))


@dataclass(frozen=True)
class Project:
    """A Debian source package, and the options that make it build its tests."""

    package: str
    directory: str
    options: str


PROJECTS = {
    "cjson": Project(
        "cjson",
        "cjson-1.7.15",
        "-DENABLE_CJSON_TEST=ON -DENABLE_CJSON_UTILS=ON -DENABLE_CUSTOM_COMPILER_FLAGS=OFF",
    ),
    "json-c": Project("json-c", "json-c-0.16", "-DBUILD_TESTING=ON -DDISABLE_WERROR=ON"),
    "mbedtls": Project(
        "mbedtls",
        "mbedtls-2.28.3",
        "-DENABLE_TESTING=ON -DENABLE_PROGRAMS=OFF -DMBEDTLS_FATAL_WARNINGS=OFF",
    ),
}


def run(*command: str | Path, cwd: Path, allowed: tuple[int, ...] = (0,)) -> str:
    """What `command` prints. Any status that is not allowed ends the check."""
    done = subprocess.run(
        command, cwd=cwd, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode not in allowed:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def release_binary() -> Path:
    """Builds testsift as users get it."""
    run("cargo", "build", "--release", "--locked", "-p", "testsift", cwd=REPOSITORY)
    return REPOSITORY / "target/release/testsift"


def fetch(project: Project) -> Path:
    """The pristine sources, downloaded with a private copy of the machine's package lists."""
    home = TOOLS / "sources"
    if not (home / project.directory).exists():
        for directory in ["parts", "lists/partial", "cache"]:
            (home / directory).mkdir(parents=True, exist_ok=True)
        template = "deb-src $(REPO_URI) $(RELEASE) main"
        known = run("apt-get", "indextargets", "--no-release-info", "--format", template, cwd=home)
        lines = {line for line in known.splitlines() if "/debian" in line and " bookworm " in line}
        if not lines:
            sys.exit("the real projects come from Debian 12, which apt does not know here")
        (home / "sources.list").write_text("\n".join(sorted(lines)) + "\n")
        places = {
            "Dir::Etc::sourcelist": "sources.list",
            "Dir::Etc::sourceparts": "parts",
            "Dir::State::lists": "lists",
            "Dir::Cache": "cache",
        }
        apt = ["apt-get", *(f"-o{key}={home / place}" for key, place in places.items())]
        run(*apt, "update", cwd=home)
        run(*apt, "source", project.package, cwd=home)
    return home / project.directory


def build(project: Project, root: Path, generator: str, flags: str, jobs: int) -> None:
    """Builds a copy of the sources, `root/source`, in `root/build`. Goes on if that was begun."""
    if not (root / "build/CMakeCache.txt").exists():
        shutil.rmtree(root, ignore_errors=True)
        shutil.copytree(fetch(project), root / "source", symlinks=True)
        query = root / "build/.cmake/api/v1/query"
        query.mkdir(parents=True)
        for kind in ["codemodel-v2", "cmakeFiles-v1"]:
            (query / kind).touch()
        settings = ["-DCMAKE_BUILD_TYPE=None", f"-DCMAKE_C_FLAGS={flags}", *project.options.split()]
        run("cmake", "-Ssource", "-Bbuild", "-G", generator, *settings, cwd=root)
    run("cmake", "--build", "build", f"-j{jobs}", cwd=root)
