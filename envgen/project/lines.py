"""One entry of a project's file, whatever its format."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from envgen.base.textfile import read_text
from envgen.errors import InputError

# "optional" is a requirement of an extra or a group, and "python" a range of Pythons.
Kind = Literal["pip", "conda", "optional", "python", "channel", "name", "code", "other"]
_MAX_FILES = 50
_INCLUDE = re.compile(r"(?:-r|--requirement)[= ]?\s*(.+)")
_EXPORTED = re.compile(r"[\w.-]+=[\w.+!]+=[\w.+]+")
_EXPLICIT = re.compile(r".*/([\w.-]+)-([\w.+!]+)-([\w.+]+)\.(?:conda|tar\.bz2)(?:#.*)?")


@dataclass(frozen=True)
class Line:
    where: str
    kind: Kind
    text: str
    # Under pip: in an environment.yml, where people slip into conda's single "=".
    in_environment: bool = False


def locate(path: Path, text: str, fragment: str, kind: Kind, said: str | None = None) -> Line:
    """For parsers that keep no line numbers: the first line that holds the fragment."""
    found = re.search(rf"(?m)^[^#\n]*?(?<![\w-]){re.escape(fragment[:60])}", text)
    number = text.count("\n", 0, found.start()) + 1 if found else 1
    return Line(f"{path}:{number}", kind, " ".join((said or fragment).split()))


def listed_lines(path: Path, text: str, seen: set[Path]) -> Iterator[Line]:
    """A requirements file, or the list that pip or conda prints of an environment."""
    seen.add(path.resolve())
    if len(seen) > _MAX_FILES:
        raise InputError(f"{path}: more than {_MAX_FILES} included files", hint="merge them")
    entries = list(_entries(text))
    is_export = any(_EXPORTED.fullmatch(entry) for _, entry in entries)
    is_conda_table = bool(re.search(r"(?m)^# Name +Version +Build", text))
    is_pip_table = bool(re.match(r"\s*Package +Version.*\n-+ -+", text))
    is_explicit = any(entry == "@EXPLICIT" for _, entry in entries)
    for number, entry in entries[2 * is_pip_table :]:
        where, words = f"{path}:{number}", entry.split()
        if is_explicit and (parts := _EXPLICIT.fullmatch(entry)):
            yield _installed(where, "=".join(parts.groups()))
        elif is_export or is_conda_table:
            yield _installed(where, "=".join(words[:3]) if is_conda_table else entry)
        elif entry != "@EXPLICIT":
            yield from pip_lines("==".join(words[:2]) if is_pip_table else entry, where, path, seen)


def pip_lines(
    text: str, where: str, path: Path, seen: set[Path], in_environment: bool = False
) -> Iterator[Line]:
    text = " ".join(text.split()).split(" --hash")[0]
    if include := _INCLUDE.fullmatch(text):
        yield from included_lines(include[1].strip("\"'").removeprefix("file:"), where, path, seen)
    elif text:
        yield Line(where, "pip", text, in_environment)


def included_lines(name: str, where: str, path: Path, seen: set[Path]) -> Iterator[Line]:
    included = path.parent / name
    try:
        is_there = included.is_file()
    except (OSError, ValueError):
        is_there = False
    if not is_there:
        raise InputError(f"{where}: cannot find the file it includes", hint="correct the path")
    if included.resolve() not in seen:
        yield from listed_lines(included, read_text(included), seen)


def _installed(where: str, entry: str) -> Line:
    if from_pip := re.fullmatch(r"([\w.-]+)=([^=]+)=(?:pypi_0|<pip>)", entry):
        return Line(where, "pip", "==".join(from_pip.groups()))
    return Line(where, "conda", entry)


def _entries(text: str) -> Iterator[tuple[int, str]]:
    parts: list[str] = []
    for number, raw in enumerate([*text.split("\n"), ""], 1):
        code = re.split(r"(?:^|\s)#", raw, maxsplit=1)[0].strip()
        parts.append(code.removesuffix("\\"))
        if not code.endswith("\\"):
            if entry := " ".join(parts).strip():
                yield number - len(parts) + 1, entry
            parts = []
