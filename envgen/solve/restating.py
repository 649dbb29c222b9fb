"""A stand-in index, through which uv learns of what it cannot find or read by itself.

uv never builds here, so it takes only wheels. A source archive, a folder, a git commit, a private
package or a wheel with malformed metadata is listed in a temporary index as a wheel that does not
exist, with its needs stated beside it. That index comes first, and uv takes a package only from
the first index that lists it, so no namesake can take its place.
"""

from __future__ import annotations

import copy
import hashlib
import html
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from envgen.base.threads import in_parallel
from envgen.catalog.packages import package_facts
from envgen.errors import InputError, ToolError
from envgen.index.archives import LARGEST, Metadata, without_address
from envgen.index.releases import File, PackageIndex, Project, Release, is_of_a_stack
from envgen.model.conflict import Conflict
from envgen.target.values import may_apply

if TYPE_CHECKING:
    from envgen.solve.pip import PipRequest

# How many of a package's releases are read before uv has shown which one it wants.
_FIRST_READ = 4
# For a file with no upload time, which no cut-off date may then hide.
_TIMELESS = "1971-01-01"
# A requirement, after the package that has it. None is a public package, or the user.
_Need = tuple[Project | None, Requirement]


class StandIns:
    """Grows as one request's solves show what uv lacks."""

    def __init__(self, request: PipRequest, projects: PackageIndex) -> None:
        self._request, self._projects = request, projects
        self._asked = _parsed(request.requirements)
        self._asked_names = {_name(wanted) for wanted in self._asked}
        self.listed: dict[str, Project] = {}
        self._from_source: set[tuple[str, Version]] = set()
        # None for a release that does not say what it needs, and so is not offered.
        self._read: dict[tuple[str, Version], Metadata | None] = {}
        self._extras: set[tuple[str, str]] = set()
        self._out_of_reach: dict[str, ToolError] = {}
        self._has_surveyed = False

    def copy(self) -> StandIns:
        other = copy.copy(self)
        other.listed, other._read = dict(self.listed), dict(self._read)
        other._from_source, other._extras = set(self._from_source), set(self._extras)
        return other

    @property
    def size(self) -> int:
        return len(self.listed) + len(self._from_source) + len(self._read)

    def foresee(self) -> None:
        """List what is known to need it before any solve."""
        request, origins = self._request, self._projects.origins
        self._list_stated()
        asked = [wanted for wanted in self._asked if self._applies(wanted)]
        if not self._projects.network.no_index:
            asked = [w for w in asked if request.sources != "none" and not is_of_a_stack(_name(w))]
        named = [name for index in origins.indexes for name in index.packages]
        named += [each.package.name for each in origins.direct]
        self._follow([(None, wanted) for wanted in (*asked, *map(Requirement, named))])
        for package in origins.locked:
            if package.index and package.name not in self.listed:
                try:
                    self._follow([(None, Requirement(package.name))])
                except ToolError as error:
                    # It matters only if the package is still needed.
                    self.listed[package.name] = Project(package.name, ())
                    self._out_of_reach[package.name] = error

    def learn_from_failure(self, conflict: Conflict) -> None:
        for name in sorted(self._out_of_reach.keys() & set(conflict.mentions)):
            raise self._out_of_reach[name]
        unfound = conflict.mentions if self._projects.network.uv_indexes else conflict.absent
        self._follow([(None, wanted) for wanted in _parsed(unfound)], allows_source=False)
        if self._request.sources == "none":
            return
        malformed = _parsed(conflict.malformed)
        for wanted in malformed:
            self.listed.setdefault(_name(wanted), self._project((None, wanted)))
        before = self.size
        self._follow([(None, wanted) for wanted in (*malformed, *_parsed(conflict.unbuilt))])
        if self.size > before and not self._has_surveyed:
            # uv stops at the first package without a wheel, and an old list has dozens.
            self._has_surveyed = True
            self._follow([(None, w) for w in self._asked if self._applies(w)], everything=True)

    def learn_from_answer(self, versions: Mapping[str, str]) -> None:
        """An unread release is stated to need nothing, so read those that uv has taken."""
        if self._projects.network.uv_indexes:
            self._follow([(None, Requirement(name)) for name in versions], allows_source=False)
        for name in sorted(versions.keys() & self.listed.keys()):
            project, version = self.listed[name], Version(versions[name])
            if (name, version) not in self._read:
                older = [
                    r for r in project.releases if r.version <= version and self._file(name, r)
                ]
                # Twice as many each time, for when uv steps far back.
                count = max(_FIRST_READ, sum(name == each for each, _ in self._read))
                self._follow(self._needs_of([(project, r) for r in _affordable(older, count)]))

    def refuse_addresses(self, versions: Mapping[str, str]) -> None:
        """A need with an address of its own must not be met by a namesake."""
        for name, version in versions.items():
            metadata = self._read.get((name, Version(version))) if name in self.listed else None
            for need in self._applying(name, metadata):
                if need.url and not self._projects.origins.direct_named(_name(need)):
                    raise InputError(
                        f"{name} {version} needs {need.name} from {need.url}",
                        hint=f'if you trust that address: envgen add "{need.name} @ {need.url}"',
                    )

    def allow_later(self, name: str, version: str) -> str | None:
        """A solver that takes only wheels falls back for years when later releases have none, or
        need a package that has none. If that may be so, allows them, and returns a floor."""
        floor, before = Requirement(f"{name}>{version}"), self.size
        project = self._project((None, floor))
        later = project.matching(floor.specifier, self._cut_off(name))
        if later and not any(file.is_wheel for release in later for file in release.files):
            self._follow([(None, floor)])
        elif later:
            floor = Requirement(f"{name}>={version}")
            file = self._file(name, later[0])
            metadata = self._projects.metadata(file) if file else None
            self._follow([(project, need) for need in self._applying(name, metadata)])
        return str(floor) if self.size > before else None

    def wants_another_python(self, conflict: Conflict) -> bool:
        unbuilt = _parsed(conflict.unbuilt)
        return any(self._is_compiled(self._matching(w, self._project((None, w)))) for w in unbuilt)

    def is_from_source(self, name: str, version: str) -> bool:
        return (name, Version(version)) in self._from_source

    def files(self, name: str, version: str, chosen: Iterable[str]) -> list[File]:
        """The real files behind the stand-ins that uv chose."""
        release = next(r for r in self.listed[name].releases if r.version == Version(version))
        if self.is_from_source(name, version):
            return [release.source] if release.source else []
        return list({file.name: file for file in release.files if file.name in chosen}.values())

    def write(self, folder: Path) -> str:
        """Write the index's pages. Returns uv's settings that state the needs."""
        folder.mkdir()
        for name, project in self.listed.items():
            (folder / name).mkdir()
            links = (_link(f) for release in project.releases for f in self._offered(name, release))
            (folder / name / "index.html").write_text("".join(links), encoding="utf-8")
        tables: list[dict[str, object]] = [{"name": name} for name in self.listed]
        for (name, version), metadata in self._read.items():
            if metadata and name in self.listed:
                tables.append(self._statement(name, version, metadata))
        return "".join(
            "[[dependency-metadata]]\n"
            + "".join(f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in table.items())
            for table in tables
        )

    def _list_stated(self) -> None:
        """The matrices have the needs of a stack's source packages. A direct one's are known."""
        names = [n for n in self._request.source_only if not self._projects.origins.direct_named(n)]
        for project in in_parallel(lambda name: self._projects.needed_by(None, name), names):
            facts = package_facts().source_only[project.name]
            key = (project.name, Version(facts.version))
            releases = tuple(r for r in project.releases if r.version == key[1] and r.source)
            self.listed[project.name] = replace(project, releases=releases)
            self._from_source.add(key)
            self._read[key] = Metadata(tuple(facts.requires), (), "", False)
        for direct in self._projects.origins.direct:
            key = (direct.package.name, Version(direct.package.version))
            requires = tuple(map(self._on_the_stack, direct.package.requires))
            self._from_source.add(key)
            self._read[key] = Metadata(requires, direct.extras, direct.requires_python, False)

    def _on_the_stack(self, text: str) -> str:
        """A need for any build of TensorFlow is one for the stack's, within the same limits."""
        need, builds = Requirement(text), package_facts().tensorflows
        ours = next((wanted.name for wanted in self._asked if _name(wanted) in builds), None)
        if ours and _name(need) in builds:
            need.name, need.extras = ours, set()
        return str(need)

    def _follow(
        self, needs: Sequence[_Need], *, everything: bool = False, allows_source: bool = True
    ) -> None:
        """List those that need it, and go on to their needs. With `everything`, to all needs."""
        seen: set[tuple[bool, str]] = set()
        while needs := [need for need in needs if _is_new(need, seen)]:
            chosen: list[tuple[Project, Release]] = []
            for (_, wanted), found in zip(needs, in_parallel(self._project, needs), strict=True):
                project = self.listed.get(found.name, found)
                self._extras.update((project.name, extra) for extra in wanted.extras)
                if not project.is_seen_by_uv:
                    self.listed[project.name] = project
                if allows_source or project.name in self.listed:
                    self._allow_source(wanted, project)
                if project.name in self.listed or everything:
                    chosen += [(project, release) for release in self._likely(wanted, project)]
            needs, allows_source = self._needs_of(chosen), True

    def _project(self, need: _Need) -> Project:
        parent, name = need[0], _name(need[1])
        if name in self.listed:
            return self.listed[name]
        if name in self._asked_names:
            return self._projects.get(name)
        return self._projects.needed_by(parent, name)

    def _allow_source(self, wanted: Requirement, project: Project) -> None:
        request, name = self._request, project.name
        if request.sources == "none" or name.startswith(("nvidia-", "tensorflow")):
            return
        releases = self._matching(wanted, project)
        if any(release.wheels(request.platform, request.python) for release in releases):
            return
        if request.sources != "any" and self._is_compiled(releases):
            return
        for release in releases:
            if release.source and release.source.suits(request.python):
                self.listed.setdefault(name, project)
                self._from_source.add((name, release.version))

    def _likely(self, wanted: Requirement, project: Project) -> list[Release]:
        name, preferred = project.name, dict(self._request.prefer).get(project.name)
        if self._projects.origins.direct_named(name):
            return list(project.releases)
        usable = (r for r in self._matching(wanted, project) if self._file(name, r))
        kept = (r for r in project.releases if str(r.version) == preferred and self._file(name, r))
        if name in self.listed:
            return [*kept, *_affordable(list(usable), _FIRST_READ)]
        first = next(kept, None) or next(usable, None)
        return [first] if first else []

    def _needs_of(self, releases: Sequence[tuple[Project, Release]]) -> list[_Need]:
        def read(each: tuple[Project, Release]) -> Metadata | None:
            name, release = each[0].name, each[1]
            if (name, release.version) in self._read:
                return self._read[name, release.version]
            file = self._file(name, release)
            return self._projects.metadata(file) if file else None

        needs: list[_Need] = []
        for (project, release), found in zip(releases, in_parallel(read, releases), strict=True):
            if project.name in self.listed:
                self._read[project.name, release.version] = found
            needs += [(project, need) for need in self._applying(project.name, found)]
        is_needed = self._projects.network.no_index
        return [
            (project, need)
            for project, need in needs
            if need.name not in self._request.excludes
            and (is_needed or not need.name.startswith("nvidia-"))
        ]

    def _applying(self, name: str, metadata: Metadata | None) -> list[Requirement]:
        extras = ["", *(extra for each, extra in self._extras if each == name)]
        needs = _parsed(metadata.requires) if metadata else []
        return [need for need in needs if any(self._applies(need, extra) for extra in extras)]

    def _applies(self, need: Requirement, extra: str = "") -> bool:
        return may_apply(need, self._request.platform, self._request.python, extra)

    def _cut_off(self, name: str) -> str | None:
        return dict(self._request.dates).get(name, self._request.as_of)

    def _matching(self, wanted: Requirement, project: Project) -> list[Release]:
        of_the_time = project.matching(wanted.specifier, self._cut_off(project.name))
        return of_the_time or project.matching(wanted.specifier)

    def _is_compiled(self, releases: list[Release]) -> bool:
        """Wheels for particular Pythons mean compiled code, and that one of those is better."""
        wheels = (wheel for r in releases for wheel in r.wheels(self._request.platform))
        return any(not wheel.name.endswith("-any.whl") for wheel in wheels)

    def _file(self, name: str, release: Release) -> File | None:
        """The one that tells its needs."""
        if (name, release.version) in self._from_source:
            return release.source
        # uv ignores an upper limit on Python, so it may take a wheel that does not suit.
        wheels = release.wheels(self._request.platform)
        fitting = (wheel for wheel in wheels if wheel.has_tags_for(self._request.python))
        return next(fitting, None)

    def _offered(self, name: str, release: Release) -> Iterator[File]:
        key = (name, release.version)
        if key in self._read and self._read[key] is None:
            return
        if key in self._from_source:
            wheel = f"{name.replace('-', '_')}-{release.version}-{self._tags(name)}.whl"
            yield replace(release.source or File("", "", "", 0), name=wheel)
        else:
            yield from release.files

    def _tags(self, name: str) -> str:
        """A wheel that the user gave keeps its own, so that uv sees whether it fits."""
        direct = self._projects.origins.direct_named(name)
        given = direct.package.files[0].name if direct and direct.package.files else ""
        return "-".join(given[:-4].split("-")[-3:]) if given.endswith(".whl") else "py3-none-any"

    def _statement(self, name: str, version: Version, metadata: Metadata) -> dict[str, object]:
        table: dict[str, object] = {
            "name": name,
            "version": str(version),
            "requires-dist": [without_address(text) for text in metadata.requires],
            "provides-extra": metadata.extras,
        }
        with suppress(InvalidSpecifier):
            if limits := SpecifierSet(metadata.requires_python):
                table["requires-python"] = str(limits)
        return table


def _name(wanted: Requirement) -> str:
    return canonicalize_name(wanted.name)


def _parsed(texts: Iterable[str]) -> list[Requirement]:
    found = []
    for text in texts:
        with suppress(InvalidRequirement):
            found.append(Requirement(text))
    return found


def _is_new(need: _Need, seen: set[tuple[bool, str]]) -> bool:
    key = (need[0] is None or need[0].is_seen_by_uv, str(need[1]))
    is_new = key not in seen
    seen.add(key)
    return is_new


def _affordable(releases: Sequence[Release], count: int) -> list[Release]:
    """The first, and of the next those that cost no long download."""
    others = releases[1:count]
    return [*releases[:1], *(r for r in others if not r.source or r.source.size < LARGEST)]


def _link(file: File) -> str:
    # uv takes files with one hash for one file, and the real hash may not be known yet.
    digest = hashlib.sha256(file.name.encode()).hexdigest()
    attributes = {
        "href": f"{quote(file.name, safe='')}#sha256={digest}",
        "data-upload-time": f"{file.day or _TIMELESS}T12:00:00Z",
    }
    if file.requires_python:
        attributes["data-requires-python"] = file.requires_python
    if file.yanked:
        attributes["data-yanked"] = ""
    written = " ".join(f'{key}="{html.escape(value)}"' for key, value in attributes.items())
    return f"<a {written}></a>\n"
