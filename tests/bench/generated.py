"""A CMake project of any size, in which every unit includes 100 headers.

It is made of parts: a library of 38 sources and 20 headers, and two tests. Part N uses the headers
of itself, of three base parts and of a common set, and links those of the three that precede it.
"""

import os
import random
import shutil
from pathlib import Path

from projects import configure, run

SOURCES, TESTS, HEADERS, USED_PARTS = 38, 2, 20, 3
UNITS_PER_PART = SOURCES + TESTS
BASE_PARTS = 20
"""Only these are used by others, as a project's drivers and utilities are."""

CHANGED = f"include/part{BASE_PARTS}/header0.h"
AFFECTED = [f"part{BASE_PARTS}_test{test}" for test in range(TESTS)]


def build(root: Path, units: int, generator: str) -> None:
    """Writes the project to `root/source`, and builds it in `root/build` if that is not done."""
    if not (root / "build/CMakeCache.txt").exists():
        shutil.rmtree(root, ignore_errors=True)
        write_sources(root / "source", units // UNITS_PER_PART)
        run("cc", "-O2", "-static", "-o", root / "stand_in", Path(__file__).with_name("stand_in.c"))
        launcher = f"-DCMAKE_C_COMPILER_LAUNCHER={root}/stand_in"
        configure(root, generator, launcher, "-DCMAKE_RULE_MESSAGES=OFF")
    run("cmake", "--build", "build", f"-j{os.cpu_count()}", cwd=root)


def write_sources(top: Path, parts: int) -> None:
    choices = random.Random(1)
    names = [f"part{part}" for part in range(parts)]
    for name in ["common", *names]:
        (top / "include" / name).mkdir(parents=True)
        for header in range(HEADERS):
            guard = f"{name}_{header}_h".upper()
            declarations = "".join(f"int {name}_{header}_{n}(int value);\n" for n in range(30))
            text = f"#ifndef {guard}\n#define {guard}\n{declarations}#endif\n"
            (top / f"include/{name}/header{header}.h").write_text(text)
    for part, name in enumerate(names):
        used = choices.sample([other for other in range(BASE_PARTS) if other != part], USED_PARTS)
        linked = [names[other] for other in used if other < part]
        write_part(top / name, ["common", name, *(names[other] for other in used)], linked)
    (top / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(generated C)\nenable_testing()\n"
        'set(CMAKE_C_LINK_EXECUTABLE "install /dev/null <TARGET>")\n'
        'set(CMAKE_C_CREATE_STATIC_LIBRARY "touch <TARGET>")\n'
        "include_directories(include)\n" + "".join(f"add_subdirectory({name})\n" for name in names)
    )


def write_part(directory: Path, included: list[str], linked: list[str]) -> None:
    directory.mkdir()
    name = directory.name
    includes = "".join(f'#include "{i}/header{n}.h"\n' for i in included for n in range(HEADERS))
    sources = [f"source{source}.c" for source in range(SOURCES)]
    for index, source in enumerate(sources):
        functions = (f"int {name}_f{index}_{n}(int x) {{ return x + {n}; }}\n" for n in range(30))
        (directory / source).write_text(includes + "".join(functions))
    script = f"add_library({name} STATIC {' '.join(sources)})\n"
    script += f"target_link_libraries({name} {' '.join(linked)})\n"
    for test in range(TESTS):
        (directory / f"test{test}.c").write_text(includes + "int main(void) { return 0; }\n")
        program = f"{name}_test{test}"
        script += f"add_executable({program} test{test}.c)\n"
        script += f"target_link_libraries({program} {name})\n"
        script += f"add_test(NAME {program} COMMAND {program})\n"
    (directory / "CMakeLists.txt").write_text(script)
