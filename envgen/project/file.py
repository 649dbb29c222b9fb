"""One of a project's files, and the limits on reading them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from envgen.base.textfile import MAX_BYTES, read_text
from envgen.catalog.platforms import Platform
from envgen.errors import InputError
from envgen.project.facts import Fact, HasIndex, Locks, Origin

MAX_ENTRIES = 2000
MAX_FILES = 50
MAX_LOCK_BYTES = 4 * MAX_BYTES
_MAX_TEXT = 4 * MAX_BYTES
_LOCK_NAME = re.compile(r"(?i).*\.lock|pylock.*\.toml|.*conda-lock.*\.ya?ml")
_KEY_OR_QUOTED = re.compile(r"""^[ \t]*["']?([\w.-]+)["']? *[=:]|"([^"]*)"|'([^']*)'""")


@dataclass
class Reading:
    """The files that one run has opened so far."""

    platform: Platform
    files: list[Path] = field(default_factory=list)
    _included: set[tuple[str, object]] = field(default_factory=set)
    _characters: int = 0

    def open(self, path: Path) -> ProjectFile:
        is_lock = bool(_LOCK_NAME.fullmatch(path.name))
        text = read_text(path, MAX_LOCK_BYTES if is_lock else MAX_BYTES)
        if path not in self.files:
            self.files.append(path)
            self._characters += 0 if is_lock else len(text)
        if len(self.files) > MAX_FILES or self._characters > _MAX_TEXT:
            raise InputError(
                f"{path}: the project's lists pass the limit of {MAX_FILES} files, "
                f"or of {_MAX_TEXT // MAX_BYTES} MB in all",
                hint="give --from only the files that list what the code imports",
            )
        return ProjectFile(path, text.replace("\N{NO-BREAK SPACE}", " "), self)

    def is_new(self, path: Path, purpose: object) -> bool:
        """True once for each file and purpose, so that files may include each other."""
        key = (os.path.realpath(path), purpose)
        is_new = key not in self._included
        self._included.add(key)
        return is_new


@dataclass(frozen=True)
class ProjectFile:
    path: Path
    text: str
    reading: Reading

    @property
    def name(self) -> str:
        return self.path.name.lower()

    @property
    def platform(self) -> Platform:
        return self.reading.platform

    def at(self, line: int = 0) -> Origin:
        return Origin(self.path, line)

    def where(self, *fragments: str) -> Origin:
        """For parsers that keep no line numbers: the first of these lines, keys or strings."""
        return self.at(next((self._lines[each] for each in fragments if each in self._lines), 0))

    @cached_property
    def _lines(self) -> dict[str, int]:
        first: dict[str, int] = {}
        for number, line in enumerate(self.text.split("\n"), 1):
            if not line.lstrip().startswith("#"):
                first.setdefault(line.partition(" #")[0].strip(), number)
                for key, *quoted in _KEY_OR_QUOTED.findall(line):
                    first.setdefault(f"{key} =" if key else "".join(quoted), number)
        return first


def bounded(facts: Iterable[Fact]) -> list[Fact]:
    """Readers are lazy, so a list that is too long is refused before the rest of it is read."""
    found, listed = [], 0
    for fact in facts:
        found.append(fact)
        listed += not isinstance(fact, Locks | HasIndex)
        if listed > MAX_ENTRIES or len(found) > 10 * MAX_ENTRIES:
            raise InputError(
                f"{fact.origin.file} lists more than the limit of {MAX_ENTRIES} packages",
                hint="list only the packages that the project imports",
            )
    return found


@contextmanager
def located(origin: Origin) -> Iterator[None]:
    """Put the file and the line before a refusal."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{origin}: {error.message}", hint=error.hint) from error


def is_file(path: Path) -> bool:
    """Path.is_file raises for a name that is too long."""
    return os.path.isfile(path)  # noqa: PTH113


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112


def absolute(path: Path) -> Path:
    """Links are not followed: where one leads is this machine's business."""
    return Path(os.path.abspath(path))  # noqa: PTH100
