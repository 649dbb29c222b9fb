"""The lock files of pip's world: uv.lock, poetry.lock, pdm.lock and pylock.toml."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from urllib.parse import parse_qs

from packaging.markers import InvalidMarker, Marker
from packaging.utils import canonicalize_name

from envgen.base.uv import default_index
from envgen.project.facts import Fact, Locks, Needs, OptionalList
from envgen.project.file import ProjectFile
from envgen.project.readers import sources
from envgen.project.readers.entries import placed, python_range
from envgen.project.readers.requirements import needs
from envgen.project.readers.tables import Table, toml

_Lists = Iterable[OptionalList | None]
# For the packages that only an extra's packages need.
_UNNAMED = OptionalList("extra", "")


def applies_to_uv(file: ProjectFile) -> bool:
    return file.name == "uv.lock" or bool(re.search(r"(?m)^source = \{ registry", file.text))


def applies_to_poetry(file: ProjectFile) -> bool:
    has_hash = re.search(r"(?m)^content[-_]hash = ", file.text)
    return file.name in ("poetry.lock", "pdm.lock") or bool(has_hash)


def applies_to_pylock(file: ProjectFile) -> bool:
    is_named = re.fullmatch(r"pylock(\..+)?\.toml", file.name)
    return bool(is_named or re.search(r"(?m)^\[\[packages\]\]", file.text))


def read_uv(file: ProjectFile) -> Iterator[Fact]:
    root = toml(file)
    yield from _python(root, "requires-python")
    packages = root.tables("package")
    own = [p for p in packages if p.table("source").text("virtual", "editable") == "."]
    listed = _listed_by([*own, root.table("manifest")])
    for package in packages:
        if package in own or "virtual" in package.table("source"):
            continue
        forks = " or ".join(f"({each})" for each in package.texts("resolution-markers"))
        for fact in _locked(package, _uv_source(package), forks, [None]):
            if not isinstance(fact, Locks):
                yield fact
                continue
            yield replace(fact, is_listed=not listed)
            for only_with, entry in listed.get(fact.dependency.name, ()):
                marker = " and ".join(f"({m})" for m in (forks, entry.text("marker")) if m)
                extras = tuple(sorted(entry.texts("extra")))
                dependency = replace(fact.dependency, extras=extras, marker=_checked(marker))
                yield replace(fact, dependency=dependency, is_listed=True, only_with=only_with)


def read_poetry(file: ProjectFile) -> Iterator[Fact]:
    root = toml(file)
    yield from _python(root.table("metadata"), "python-versions")
    for package in root.tables("package"):
        groups = package.texts("groups") or [package.text("category") or "main"]
        lists: _Lists = [OptionalList("group", name) for name in groups]
        if package.flag("optional"):
            extras = root.table("extras")
            named = (name for name in extras if package.text("name") in extras.texts(name))
            lists = [OptionalList("extra", name) for name in named] or [_UNNAMED]
        elif {"main", "default"} & {*groups}:
            lists = [None]
        markers = package.values.get("markers", package.values.get("marker", ""))
        marker = markers.get("main", "") if isinstance(markers, dict) else markers
        yield from _locked(package, _poetry_source(package), str(marker), lists)


def read_pylock(file: ProjectFile) -> Iterator[Fact]:
    root = toml(file)
    yield from _python(root, "requires-python")
    taken = root.texts("default-groups")
    for package in root.tables("packages"):
        marker = package.text("marker")
        named = re.findall(r"""["']([\w.-]+)["'] in (extras|dependency_groups)""", marker)
        lists = [
            None if name in taken else OptionalList("extra" if kind == "extras" else "group", name)
            for name, kind in named
        ]
        yield from _locked(package, _pylock_source(package), marker, lists or [None])


def _python(table: Table, key: str) -> Iterator[Fact]:
    if python := table.text(key):
        yield python_range(python, table.where(key))


def _listed_by(projects: list[Table]) -> dict[str, list[tuple[OptionalList | None, Table]]]:
    """For each package that the project itself names: in which list, and how."""
    found: dict[str, list[tuple[OptionalList | None, Table]]] = {}
    for project in projects:
        extras, groups = project.table("optional-dependencies"), project.table("dev-dependencies")
        lists: list[tuple[OptionalList | None, list[Table]]] = [
            (None, project.tables("dependencies")),
            *((OptionalList("extra", name), extras.tables(name)) for name in extras),
            *((OptionalList("group", name), groups.tables(name)) for name in groups),
        ]
        for only_with, entries in lists:
            for entry in entries:
                name = canonicalize_name(entry.text("name"))
                found.setdefault(name, []).append((only_with, entry))
    return found


def _locked(
    package: Table, source: dict[str, object], marker: str, lists: _Lists
) -> Iterator[Fact]:
    """`source` is in the form of a Pipfile's entry."""
    name, version = package.text("name"), package.text("version")
    origin = package.file.where(f'name = "{name}"', name)
    listed = needs(f"{name}=={version}" if version else name, origin)
    for fact in placed(listed, Table(package.file, source)):
        if isinstance(fact, Needs):
            dependency = replace(fact.dependency, marker=_checked(marker))
            yield from (Locks(origin, fact.text, dependency, True, only_with=o) for o in lists)
        else:
            yield fact


def _checked(marker: str) -> str:
    """A condition on extras is dropped: the list in which the package stands tells that."""
    if not marker or re.search(r"\b(extras?|dependency_groups)\b", marker):
        return ""
    try:
        return str(Marker(marker))
    except (InvalidMarker, RecursionError):
        return ""


def _on_index(url: str) -> dict[str, object]:
    is_own = re.match(r"https?://", url) and url.rstrip("/") not in _public_index()
    return {"index": url} if is_own else {}


@cache
def _public_index() -> list[str]:
    return [url.rstrip("/") for url in default_index()]


def _uv_source(package: Table) -> dict[str, object]:
    source = package.table("source")
    if git := source.text("git"):
        address, _, commit = git.partition("#")
        query = parse_qs(address.partition("?")[2])
        subdirectory = query.get("subdirectory", [""])[0]
        return {"git": address.partition("?")[0], "rev": commit, "subdirectory": subdirectory}
    if place := source.text("editable", "directory", "path", "url"):
        return {"path": place, "editable": "editable" in source}
    # A folder of wheels is a registry too.
    files = [each.text("path") for each in (*package.tables("wheels"), package.table("sdist"))]
    if files := [name for name in files if name]:
        ours = (name for name in files if name.endswith(source.file.platform.wheel_ending))
        return {"path": f"{source.text('registry')}/{next(ours, files[0])}"}
    return _on_index(source.text("registry"))


def _poetry_source(package: Table) -> dict[str, object]:
    source = package.table("source")
    kind, url = source.text("type"), source.text("url")
    if kind == "git":
        commit = source.text("resolved_reference", "reference")
        return {"git": url, "rev": commit, "subdirectory": source.text("subdirectory")}
    if kind == "legacy":
        return {} if sources.is_public(source.text("reference")) else _on_index(url)
    if url:
        return {"path": url, "editable": package.flag("develop")}
    # PDM gives these as keys of the package.
    own = {key: package.values[key] for key in ("git", "path", "url", "editable") if key in package}
    return {**own, "rev": package.text("revision"), "subdirectory": package.text("subdirectory")}


def _pylock_source(package: Table) -> dict[str, object]:
    if vcs := package.table("vcs"):
        commit, subdirectory = vcs.text("commit-id"), vcs.text("subdirectory")
        return {"git": vcs.text("url", "path"), "rev": commit, "subdirectory": subdirectory}
    if place := package.table("directory") or package.table("archive"):
        return {"path": place.text("path", "url"), "editable": place.flag("editable")}
    return _on_index(package.text("index"))
