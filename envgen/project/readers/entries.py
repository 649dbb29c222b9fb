"""Entries such as `pandas = "^1.3"` or `ours = {git = "..."}`, as Poetry, Pipenv and pixi have."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from envgen.errors import InputError, excerpt
from envgen.project import ranges
from envgen.project.facts import Fact, Needs, NeedsPython, OptionalList, Origin
from envgen.project.readers import sources
from envgen.project.readers.requirements import needs
from envgen.project.readers.tables import Table
from envgen.target.dependency import FromIndex

_MARKER_KEYS = ("sys_platform", "platform_system", "os_name", "platform_machine", "python_version")


def entry_facts(table: Table, only_with: OptionalList | None = None) -> Iterator[Fact]:
    for name in table:
        for entry in table.tables(name, text_is="version"):
            for fact in facts_of(name, entry, table.where(name)):
                yield replace(fact, only_with=only_with)


def facts_of(name: str, entry: Table, origin: Origin) -> Iterator[Fact]:
    version = entry.text("version") or "*"
    if name.lower() == "python":
        yield python_range(version, origin)
        return
    try:
        specifier, marker = ranges.from_poetry(version), _marker(entry)
    except ValueError as error:
        raise InputError(
            f"{origin}: cannot understand the versions of {excerpt(name, 60)!r}",
            hint="check this line",
        ) from error
    extras = f"[{','.join(entry.texts('extras'))}]" if entry.texts("extras") else ""
    listed = needs(f"{name}{extras}{specifier}{f'; {marker}' if marker else ''}", origin)
    yield from placed(listed, entry)


def placed(listed: Needs, entry: Table) -> Iterator[Fact]:
    """With the source that the entry gives, if it gives one."""
    origin, dependency = listed.origin, listed.dependency
    if place := place_of(entry):
        editable = "path" in entry and (entry.flag("develop") or entry.flag("editable"))
        fact = sources.direct(place, origin, dependency.name, editable=editable)
        if isinstance(fact, Needs):
            fact = replace(fact, dependency=sources.with_source(dependency, fact.dependency))
        yield fact
        return
    index = entry.text("source", "index")
    if not index or sources.is_public(index):
        yield listed
        return
    # Until the indexes have their names, an address stands for one.
    source = FromIndex(sources.index_name(index))
    if "://" in index:
        yield (declared := sources.index(index, origin))
        source = FromIndex(declared.url)
    yield replace(listed, dependency=replace(dependency, source=source))


def place_of(entry: Table) -> str:
    if "git" in entry:
        reference = entry.text("rev", "ref", "tag", "branch")
        return sources.in_git(entry.text("git"), reference, entry.text("subdirectory"))
    return entry.text("path", "url", "file")


def python_range(text: str, origin: Origin) -> NeedsPython:
    try:
        return NeedsPython(origin, f"python {text}", ranges.from_poetry(text))
    except ValueError as error:
        raise InputError(
            f"{origin}: {excerpt(text)!r} is not a range of Pythons", hint="write >=3.9"
        ) from error


def _marker(entry: Table) -> str:
    parts = [f"{key} {entry.text(key)}" for key in _MARKER_KEYS if key in entry]
    if markers := entry.text("markers", "env-markers"):
        parts.append(f"({markers})")
    if platform := entry.text("platform"):
        parts.append(f'sys_platform == "{platform}"')
    for clause in ranges.from_poetry(entry.text("python") or "*"):
        version = clause.version.removesuffix(".*")
        key = "python_full_version" if version.count(".") > 1 else "python_version"
        parts.append(f'{key} {clause.operator} "{version}"')
    return " and ".join(sorted(parts))
