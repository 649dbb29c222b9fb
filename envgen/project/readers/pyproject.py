"""pyproject.toml: the standard tables, and those of uv, Poetry, PDM, pixi and setuptools."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from envgen.project.facts import (
    Fact,
    LeftOut,
    Limits,
    NamesPackage,
    Needs,
    NeedsUnknown,
    Offers,
    OptionalList,
    Takes,
)
from envgen.project.file import ProjectFile, Reading, absolute, is_file
from envgen.project.readers import sources
from envgen.project.readers.entries import entry_facts, facts_of, placed, python_range
from envgen.project.readers.pixi import pixi_facts
from envgen.project.readers.requirements import included, needs, pip_facts
from envgen.project.readers.tables import Table, toml
from envgen.target import values

_OWN_TABLES = re.compile(r"(?m)^\[(?:project|dependency-groups|tool\.(?:poetry|pixi))[\].]")


def applies(file: ProjectFile) -> bool:
    return file.name == "pyproject.toml" or bool(_OWN_TABLES.search(file.text))


def read(file: ProjectFile) -> Iterator[Fact]:
    root = toml(file)
    project, tool = root.table("project"), root.table("tool")
    uv, poetry = tool.table("uv"), tool.table("poetry")
    yield from _package(root)
    if python := project.text("requires-python"):
        yield python_range(python, project.where("requires-python"))
    yield from _indexes(tool)
    origins = _sources(uv, poetry if "dependencies" in project else None)
    for part in (_standard(root), _dynamic(root), _limits(uv)):
        for fact in part:
            yield from _from_its_source(fact, origins)
    if "dependencies" not in project:
        yield from _poetry(poetry)
    yield from _poetry_groups(poetry)
    yield from pixi_facts(tool.table("pixi"))


def _package(root: Table) -> Iterator[Fact]:
    uv, poetry = root.table("tool", "uv"), root.table("tool", "poetry")
    own = root.table("project") if "name" in root.table("project") else poetry
    installs = uv.flag("package", "build-system" in root) and poetry.flag("package-mode", True)
    if name := own.text("name"):
        yield NamesPackage(own.where("name"), name, own.text("version") or None, installs)


def _standard(root: Table) -> Iterator[Fact]:
    project, tool = root.table("project"), root.table("tool")
    yield from _listed(project, "dependencies", None)
    extras = project.table("optional-dependencies")
    for name in extras:
        yield from _listed(extras, name, OptionalList("extra", name))
    for groups in (root.table("dependency-groups"), tool.table("pdm", "dev-dependencies")):
        for name in groups:
            yield from _listed(groups, name, OptionalList("group", name))
    if "dev-dependencies" in tool.table("uv"):
        yield from _listed(tool.table("uv"), "dev-dependencies", OptionalList("group", "dev"))


def _listed(table: Table, key: str, only_with: OptionalList | None) -> Iterator[Fact]:
    if only_with:
        yield Offers(table.where(key), key, only_with=only_with)
    for entry in table.tables(key, text_is="requirement"):
        if group := entry.text("include-group"):
            yield Takes(table.where(key), group, OptionalList("group", group), only_with=only_with)
        elif text := entry.text("requirement"):
            origin = table.file.where(text, f"{key} =")
            yield from (replace(f, only_with=only_with) for f in pip_facts(text, origin))
        elif "requirement" not in entry:
            raise table.unexpected(key)


def _dynamic(root: Table) -> Iterator[Fact]:
    """Lists that the build tool reads from requirements files."""
    setuptools = root.table("tool", "setuptools", "dynamic")
    hatch = root.table("tool", "hatch", "metadata", "hooks", "requirements_txt")
    names = [*setuptools.table("dependencies").texts("file"), *hatch.texts("files")]
    names += hatch.texts("filename")
    for name in names:
        yield from included(name, root.file.where(name), root.file)
    for extra in setuptools.table("optional-dependencies"):
        for name in setuptools.table("optional-dependencies", extra).texts("file"):
            only_with = OptionalList("extra", extra)
            yield from included(name, root.file.where(name), root.file, only_with)
    is_elsewhere = "dependencies" in root.table("tool", "poetry") or any(
        is_file(root.file.path.with_name(name)) for name in ("setup.py", "setup.cfg")
    )
    if "dependencies" in root.table("project").texts("dynamic") and not (names or is_elsewhere):
        yield NeedsUnknown(root.where("dynamic"), "dependencies")


def _limits(uv: Table) -> Iterator[Fact]:
    for key in ("constraint-dependencies", "override-dependencies"):
        for fact in _listed(uv, key, None):
            yield (
                Limits(fact.origin, fact.text, fact.dependency) if isinstance(fact, Needs) else fact
            )


def _indexes(tool: Table) -> Iterator[Fact]:
    uv = tool.table("uv")
    if url := uv.text("index-url"):
        yield sources.index(url, uv.where("index-url"), searched="instead")
    for url in uv.texts("extra-index-url"):
        yield sources.index(url, uv.file.where(url), searched="too")
    for place in uv.texts("find-links"):
        yield from pip_facts(f"--find-links {place}", uv.file.where(place))
    others = (*tool.table("poetry").tables("source"), *tool.table("pdm").tables("source"))
    for entry in (*uv.tables("index"), *others):
        name, url, priority = entry.text("name"), entry.text("url"), entry.text("priority")
        if sources.is_public(name):
            continue
        fact = sources.index(url, uv.file.where(url), name, "too")
        if entry.flag("explicit") or priority == "explicit":
            fact = replace(fact, searched=None)
        elif entry.flag("default") or priority == "default":
            fact = replace(fact, searched="instead")
        yield fact


def _sources(uv: Table, poetry: Table | None) -> dict[str, list[Table]]:
    """By package. Beside a standard list, Poetry's only says where its packages come from."""
    found: dict[str, list[Table]] = {}
    for table in (uv.table("sources"), *([poetry.table("dependencies")] if poetry else [])):
        for name in table:
            entries = table.tables(name, text_is="version")
            found[canonicalize_name(name)] = [_member(name, e, uv) for e in entries]
    return found


def _member(name: str, entry: Table, uv: Table) -> Table:
    """`{workspace = true}` stands for the folder of that member."""
    if not entry.flag("workspace"):
        return entry
    for folder, root in _workspaces(uv):
        for like in root.table("workspace").texts("members"):
            pattern = f"{like.lstrip('/').replace('**', '*')}/pyproject.toml"
            for path in sorted(folder.glob(pattern)):
                own = toml(Reading(uv.file.platform).open(path)).table("project").text("name")
                if canonicalize_name(own) == canonicalize_name(name):
                    place = str(path.parent.absolute())
                    return Table(entry.file, {**entry.values, "path": place, "editable": True})
    return entry


def _workspaces(uv: Table) -> Iterator[tuple[Path, Table]]:
    """The file's own, and those of the few folders above it."""
    folder = absolute(uv.file.path.parent)
    yield folder, uv
    for above in folder.parents[:3]:
        if is_file(above / "pyproject.toml"):
            file = Reading(uv.file.platform).open(above / "pyproject.toml")
            yield above, toml(file).table("tool", "uv")


def _from_its_source(fact: Fact, origins: dict[str, list[Table]]) -> Iterable[Fact]:
    if not isinstance(fact, Needs):
        return [fact]
    entry = next((e for e in origins.get(fact.dependency.name, ()) if _is_for(e, fact)), None)
    if entry is None:
        return [fact]
    if entry.flag("workspace") and "path" not in entry:
        why = "it belongs to a workspace, and its folder was not found"
        name = fact.dependency.name
        return [LeftOut(fact.origin, fact.text, why, package=name, only_with=fact.only_with)]
    return [replace(each, only_with=fact.only_with) for each in placed(fact, entry)]


def _is_for(entry: Table, fact: Needs) -> bool:
    """uv lets a source hold for one system, extra or group."""
    own = fact.only_with.name if fact.only_with else ""
    if entry.text("extra", "group") not in ("", own):
        return False
    marker = entry.text("marker")
    conditional = needs(f"x; {marker}", fact.origin).dependency if marker else None
    return not conditional or values.may_apply(conditional.requirement, entry.file.platform, None)


def _poetry(poetry: Table) -> Iterator[Fact]:
    listed, extras = poetry.table("dependencies"), poetry.table("extras")
    lists: dict[str, list[OptionalList | None]] = {}
    for extra in extras:
        yield Offers(extras.where(extra), extra, only_with=OptionalList("extra", extra))
        for name in extras.texts(extra):
            lists.setdefault(canonicalize_name(name), []).append(OptionalList("extra", extra))
    for name in listed:
        for entry in listed.tables(name, text_is="version"):
            # One that no extra names can still be asked for, by its own name.
            own = lists.get(canonicalize_name(name), [OptionalList("extra", name)])
            for only_with in own if entry.flag("optional") else [None]:
                for fact in facts_of(name, entry, listed.where(name)):
                    yield replace(fact, only_with=only_with)


def _poetry_groups(poetry: Table) -> Iterator[Fact]:
    yield from entry_facts(poetry.table("dev-dependencies"), OptionalList("group", "dev"))
    for name in poetry.table("group"):
        group = None if name == "main" else OptionalList("group", name)
        yield from entry_facts(poetry.table("group", name, "dependencies"), group)
