"""Tell uv the needs of packages whose own metadata it cannot use, or could get only by building.

Old source packages do not build on the Python that envgen runs on, and a solve should run no code.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from envgen.catalog.platforms import Platform
from envgen.index.archives import read_metadata
from envgen.index.releases import PackageIndex, Release
from envgen.model.conflict import Conflict
from envgen.target.values import package_name

# uv may have to step back from the newest, and would build any release that is not stated.
_RELEASES_EACH = 4


@dataclass(frozen=True)
class Stated:
    name: str
    version: str
    requires: tuple[str, ...]
    extras: tuple[str, ...] = ()
    from_source: bool = True


class _Request(Protocol):
    @property
    def platform(self) -> Platform: ...
    @property
    def python(self) -> str: ...
    @property
    def as_of(self) -> str | None: ...
    @property
    def sources(self) -> str: ...
    @property
    def requirements(self) -> tuple[str, ...]: ...
    @property
    def prefer(self) -> tuple[tuple[str, str], ...]: ...
    @property
    def dates(self) -> tuple[tuple[str, str | None], ...]: ...
    @property
    def stated(self) -> tuple[Stated, ...]: ...


def restated(conflict: Conflict, request: _Request, projects: PackageIndex) -> list[Stated]:
    """What could be stated, and is not yet, to get past this conflict."""
    if request.sources == "none":
        return []
    found = []
    projects.malformed.update(conflict.malformed)
    for text in sorted(projects.malformed):
        found += _state(text, request, projects, from_source=False)
    for text in conflict.unbuilt:
        found += _state(text, request, projects, from_source=True)
    projects.unbuilt.update(each.name for each in found if each.from_source)
    done = {(each.name, each.version) for each in request.stated}
    return [each for each in dict.fromkeys(found) if (each.name, each.version) not in done]


def foreseen(request: _Request, projects: PackageIndex) -> list[Stated]:
    """uv stops at the first package without a wheel, and a list of old pins has many."""
    asked = {package_name(text): text for text in request.requirements if ";" not in text}
    pinned = [text for name, text in asked.items() if projects.has_read(name)]
    unbuilt = (*pinned, *sorted(projects.unbuilt - asked.keys()))
    return restated(Conflict("missing", (), unbuilt=unbuilt), request, projects)


def passed_over(
    aged: Mapping[str, str], request: _Request, projects: PackageIndex
) -> Iterator[tuple[str, list[Stated]]]:
    """A solver that takes only wheels falls back for years when later releases have none, or need
    a package that has none.

    For each of these old versions that is such a fallback: a floor, and the releases to allow.
    """
    names = [name for name, version in aged.items() if dict(request.prefer).get(name) != version]
    projects.prefetch(names)
    for name in names:
        floor, project = f"{name}>{aged[name]}", projects.get(name)
        cut_off = dict(request.dates).get(name, request.as_of)
        later = project.matching(SpecifierSet(f">{aged[name]}"), cut_off) if project else []
        if later and not any(file.is_wheel for release in later for file in release.files):
            yield floor, _state(floor, request, projects, from_source=True)
        elif later:
            yield f"{name}>={aged[name]}", _unbuilt_needs(later[0], request, projects)


def _unbuilt_needs(release: Release, request: _Request, projects: PackageIndex) -> list[Stated]:
    file = next(iter(release.wheels(request.platform, request.python)), None)
    metadata = file and read_metadata(file, projects.network)
    needs = [text for text in metadata.requires if ";" not in text] if metadata else []
    projects.prefetch(map(package_name, needs))
    found = (each for text in needs for each in _state(text, request, projects, from_source=True))
    return [each for each in found if each not in request.stated]


def above_failed_builds(conflict: Conflict, request: _Request) -> list[str]:
    """uv stepped back past the stated releases. A floor makes it say what they lack."""
    return [
        f"{name}>{version}"
        for name, version in conflict.failed_builds
        if any(e.name == name and Version(e.version) > Version(version) for e in request.stated)
    ]


def wants_another_python(conflict: Conflict, request: _Request, projects: PackageIndex) -> bool:
    found = (_matching(text, request, projects) for text in conflict.unbuilt)
    return any(_is_compiled(releases, request) for releases in found)


def _state(
    text: str, request: _Request, projects: PackageIndex, *, from_source: bool
) -> list[Stated]:
    releases = _matching(text, request, projects)
    if from_source:
        if any(release.wheels(request.platform, request.python) for release in releases):
            return []
        if request.sources != "any" and _is_compiled(releases, request):
            return []
        releases = [r for r in releases if r.source and r.source.suits(request.python)]
    name = package_name(text) if releases else ""
    kept = [r for r in releases if str(r.version) == dict(request.prefer).get(name)]
    stated = []
    for release in [*kept, *releases[:_RELEASES_EACH]]:
        wheels = release.wheels(request.platform, request.python)
        file = release.source if from_source else next(iter(wheels), None)
        if metadata := file and read_metadata(file, projects.network):
            version = str(release.version)
            stated.append(Stated(name, version, metadata.requires, metadata.extras, from_source))
    return stated


def _matching(text: str, request: _Request, projects: PackageIndex) -> list[Release]:
    try:
        wanted = Requirement(text)
    except InvalidRequirement:
        return []
    name = canonicalize_name(wanted.name)
    project = None if name.startswith(("nvidia-", "tensorflow")) else projects.get(name)
    if not project:
        return []
    cut_off = dict(request.dates).get(name, request.as_of)
    return project.matching(wanted.specifier, cut_off) or project.matching(wanted.specifier)


def _is_compiled(releases: list[Release], request: _Request) -> bool:
    """Wheels for particular Pythons mean compiled code, and that one of those would be better."""
    wheels = (wheel for release in releases for wheel in release.wheels(request.platform))
    return any(not wheel.name.endswith("-any.whl") for wheel in wheels)
