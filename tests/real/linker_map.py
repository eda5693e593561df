"""Asks GNU ld which sections a program of a Ninja build needs, as a check on testsift's closure."""

import re
import shlex
import subprocess
from pathlib import Path

#: Sections that are not followed as such: literals and unwind entries count through their users.
BY_CONTENT = re.compile(r"\.rodata$|.*\.str\d+\.\d+$|\.rodata\.cst|\.eh_frame|\.comment|\.note")


def member(unit: str) -> str:
    """The file name of an object, which may be given as `archive(member)`."""
    return Path(unit.removesuffix(")").rpartition("(")[2]).name


def link_words(build: Path, output: str) -> list[str]:
    commands = subprocess.check_output(
        ["ninja", "-t", "commands", "-s", output], cwd=build, text=True
    )
    return shlex.split(next(part for part in commands.split("&&") if " -o " in part))


def kept_sections(build: Path, target: str, scratch: Path) -> set[str]:
    """Links `target` again, with the objects of the build's shared libraries as archives, and
    returns `object section` for all that `--gc-sections` leaves of the project's code."""
    scratch.mkdir(exist_ok=True)
    query = subprocess.check_output(["ninja", "-t", "query", target], cwd=build, text=True)
    alias = re.search(r"input: phony\n +(\S+)", query)
    words = [
        word for word in link_words(build, alias[1] if alias else target) if word != "-rdynamic"
    ]
    words[words.index("-o") + 1] = str(scratch / "program")
    for index, word in enumerate(words):
        if re.fullmatch(r"[^-/].*\.so[.\d]*", word):
            words[index] = str(scratch / f"{Path(word).name}.a")
            objects = [unit for unit in link_words(build, word) if unit.endswith(".o")]
            subprocess.run(["ar", "rcs", words[index], *objects], cwd=build, check=True)
    subprocess.run(
        [*words, "-lm", f"-Wl,--gc-sections,-Map={scratch / 'map'}"], cwd=build, check=True
    )

    placed = (scratch / "map").read_text().partition("Linker script and memory map")[2]
    entries = re.findall(r"^ (\.\S+)\s+0x\w+ +(0x\w+) (\S+\.c\.o\)?)$", placed, re.MULTILINE)
    kept = {
        f"{member(unit)} {name}"
        for name, size, unit in entries
        if size != "0x0" and not BY_CONTENT.match(name)
    }
    assert any(part.endswith(".main") for part in kept), f"the map of {target} was misread"
    return kept
