"""How much say each file has, so that a stray one does not decide for a whole project."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import sqrt

from envgen.project.inference.facts import Source

# A folder or a file whose name has one of these words is not what the project is for.
_SIDE_WORDS = {
    *("test", "tests", "testing", "conftest", "doc", "docs", "setup", "benchmarks", "example"),
    *("examples", "old", "legacy", "deprecated", "archive", "archived", "obsolete", "unused"),
    *("backup", "bak", "scratch", "tmp", "temp"),
}
_ENTRY_WORDS = {"main", "train", "run", "app"}


@dataclass(frozen=True)
class Standing:
    weight: float
    # One of the main files: an entry point, part of the project's package, or what those import.
    is_main: bool = False
    is_side: bool = False


def standings(
    sources: Sequence[Source], imports: Mapping[str, Collection[str]], in_readme: Collection[str]
) -> dict[str, Standing]:
    """`imports` has the project's files that each one imports, and `in_readme` names of files."""
    paths = {source.path for source in sources}
    others = [path for path in paths if not _is_side(path)]
    # A project that is nothing but examples has no side.
    central = set(others or paths)
    top = min((path.count("/") for path in central), default=0)
    at_top = {path for path in central if path.count("/") == top}
    entries = {
        path
        for path in central
        if path.rpartition("/")[2] in in_readme
        or _is_in_a_package(path, paths)
        or (path in at_top and (imports.get(path) or _is_entry(path)))
    }
    main = _with_imports(entries, imports)
    alike = Counter(path.partition("/")[0] for path in paths - main - at_top if "/" in path)

    def standing(path: str) -> Standing:
        if path in main or path in at_top:
            return Standing(1, is_main=path in main)
        # Many files in one other folder, such as an earlier edition's, do not outvote the top.
        weight = 1 / sqrt(alike[path.partition("/")[0]] or 1)
        return Standing(weight) if path in central else Standing(weight / 2, is_side=True)

    return {path: standing(path) for path in paths}


def _words(text: str) -> set[str]:
    return set(re.findall("[a-z]+", text.lower()))


def _is_side(path: str) -> bool:
    return bool(_words(path) & _SIDE_WORDS)


def _is_entry(path: str) -> bool:
    return path.endswith(".py") and bool(_words(path.rpartition("/")[2]) & _ENTRY_WORDS)


def _is_in_a_package(path: str, paths: Collection[str]) -> bool:
    top = re.match(r"(?:src/)?[^/]+/", path)
    return bool(top and path.endswith(".py") and f"{top[0]}__init__.py" in paths)


def _with_imports(paths: Collection[str], imports: Mapping[str, Collection[str]]) -> set[str]:
    found, waiting = set(paths), list(paths)
    while waiting:
        new = set(imports.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found
