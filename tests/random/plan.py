"""A random project before it is written to a disk.

Every file holds zeros, spelt `00`, and every test adds up those that it really reaches and fails
unless the sum is 0. So an edit can break tests without anything knowing which.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

ZERO = "00"
POISON = "70"


@dataclass(frozen=True)
class Choice:
    """A passage between two comments, and the texts that an edit may put there."""

    start: str
    end: str
    texts: Sequence[str]


@dataclass
class Plan:
    """The files of a project that passes, and the edits that are peculiar to it."""

    rng: Random
    files: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    # Files that are not there, but that something would pick up.
    additions: dict[str, str] = field(default_factory=dict)
    choices: list[Choice] = field(default_factory=list)
    names: int = 0

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, *texts: str) -> str:
        return self.rng.choice(texts)

    def name(self, stem: str) -> str:
        """A name that nothing else has."""
        self.names += 1
        return f"{stem}{self.names}x"

    def append(self, path: str, *lines: str) -> None:
        self.files[path] = self.files.get(path, "") + "".join(f"{line}\n" for line in lines)

    def choice(self, comment: str, passing: Sequence[str], others: Sequence[str] = ()) -> str:
        """One of the `passing` texts, which an edit may swap for another or for one of `others`."""
        label = self.name("choice")
        choice = Choice(f"{comment} {label}\n", f"\n{comment} end of {label}", [*passing, *others])
        self.choices.append(choice)
        return choice.start + self.rng.choice(passing) + choice.end

    def write(self, root: Path) -> None:
        for path, text in self.files.items():
            write(root / path, text)
        for path, target in self.links.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).symlink_to(target)


def write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    if text.startswith("#!"):
        file.chmod(0o755)
