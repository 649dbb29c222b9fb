"""Pipenv's Pipfile and Pipfile.lock."""

from __future__ import annotations

import re
from collections.abc import Iterator

from envgen.project.facts import Fact, Locks, Needs, Offers, OptionalList
from envgen.project.file import ProjectFile
from envgen.project.readers import sources
from envgen.project.readers.entries import entry_facts, python_range
from envgen.project.readers.tables import Table, json_table, toml

_SETTINGS = ("source", "requires", "scripts", "pipenv", "_meta")
_GROUPS = {"packages": None, "default": None, "dev-packages": "dev", "develop": "dev"}


def applies(file: ProjectFile) -> bool:
    return file.name.startswith("pipfile") or bool(re.search(r"(?m)^\[packages\]", file.text))


def applies_to_lock(file: ProjectFile) -> bool:
    return file.name == "pipfile.lock" or '"pipfile-spec"' in file.text


def read(file: ProjectFile) -> Iterator[Fact]:
    root = toml(file)
    yield from _settings(root, root.tables("source"))
    yield from _packages(root)


def read_lock(file: ProjectFile) -> Iterator[Fact]:
    root = json_table(file)
    yield from _settings(root.table("_meta"), root.table("_meta").tables("sources"))
    for fact in _packages(root):
        if isinstance(fact, Needs):
            fact = Locks(fact.origin, fact.text, fact.dependency, True, only_with=fact.only_with)
        yield fact


def _settings(table: Table, indexes: list[Table]) -> Iterator[Fact]:
    requires = table.table("requires")
    for key in ("python_version", "python_full_version"):
        if python := requires.text(key):
            yield python_range(f"{python}.*" if python[0].isdigit() else python, table.where(key))
    for entry in indexes:
        name, url = entry.text("name"), entry.text("url")
        if not sources.is_public(name):
            # Pipenv looks on the first for each package that names none.
            searched = entry is indexes[0]
            yield sources.index(url, table.file.where(url), name, "instead" if searched else None)


def _packages(root: Table) -> Iterator[Fact]:
    for key in (key for key in root if key not in _SETTINGS):
        name = _GROUPS.get(key, key)
        group = OptionalList("group", name) if name else None
        if group and root.table(key):
            yield Offers(root.where(key), key, only_with=group)
        yield from entry_facts(root.table(key), group)
