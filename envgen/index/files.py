"""A package's releases and their files."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from envgen.base.versions import numbers
from envgen.catalog.platforms import Platform

_VERSION_OF_SOURCE = re.compile(r"-(v?\d.*)\.(?:tar\.gz|tgz|zip|tar\.bz2)")
_SYSTEM_TAGS = {"linux": ("manylinux", "linux"), "windows": ("win",), "macos": ("macosx",)}


@dataclass(frozen=True)
class File:
    name: str
    url: str
    # Empty, 0 or None where the index does not say.
    sha256: str
    size: int
    day: str | None = None
    requires_python: str = ""
    yanked: bool = False

    @property
    def is_wheel(self) -> bool:
        return self.name.endswith(".whl")

    @cached_property
    def tags(self) -> frozenset[Tag]:
        """Parsed on demand: a page may list ten thousand wheels, of which a solve wants a few."""
        with suppress(InvalidWheelFilename, InvalidVersion):
            return parse_wheel_filename(self.name)[3]
        return frozenset()

    def runs_on(self, platform: Platform) -> bool:
        processors = (platform.wheel_ending.removesuffix(".whl"), "universal2")
        return any(
            tag.platform == "any"
            or (
                tag.platform.startswith(_SYSTEM_TAGS[platform.os])
                and tag.platform.endswith(processors)
            )
            for tag in self.tags
        )

    def suits(self, python: str) -> bool:
        # Any patch of that Python will do, so a late one is tried.
        with suppress(InvalidSpecifier):
            if not SpecifierSet(self.requires_python).contains(f"{python}.9"):
                return False
        return not self.is_wheel or self.has_tags_for(python)

    def has_tags_for(self, python: str) -> bool:
        wanted = _interpreters(python)
        return any((tag.interpreter, tag.abi) in wanted for tag in self.tags)


@cache
def _interpreters(python: str) -> frozenset[tuple[str, str]]:
    version = numbers(python)[:2]
    name = f"cp{version[0]}{version[1]}"
    tags = (
        *cpython_tags(version, [name, f"{name}m"], ["any"]),
        *compatible_tags(version, name, ["any"]),
    )
    return frozenset((tag.interpreter, tag.abi) for tag in tags)


@dataclass(frozen=True)
class Release:
    version: Version
    files: tuple[File, ...]
    yanked: bool

    @cached_property
    def day(self) -> str | None:
        return min((file.day for file in self.files if file.day), default=None)

    @property
    def source(self) -> File | None:
        return next((file for file in self.files if not file.is_wheel), None)

    def wheels(self, platform: Platform, python: str | None = None) -> list[File]:
        ours = (file for file in self.files if file.is_wheel and file.runs_on(platform))
        return [file for file in ours if python is None or file.suits(python)]


@dataclass(frozen=True)
class Project:
    name: str
    # Newest first. Empty when no index has the package.
    releases: tuple[Release, ...]
    # As a lock records it. None for the usual index.
    index: str | None = None
    # Whether uv, which is given only the usual index and its own extra ones, finds these files.
    is_seen_by_uv: bool = True

    @property
    def files(self) -> list[File]:
        return [file for release in self.releases for file in release.files]

    def matching(self, specifier: SpecifierSet, before: str | None = None) -> list[Release]:
        """As a solver sees them: pre-releases and withdrawn ones only when named."""
        exact = any(c.operator.startswith("==") and "*" not in c.version for c in specifier)
        return [
            release
            for release in self.releases
            if specifier.contains(release.version, bool(specifier.prereleases))
            and (exact or not release.yanked)
            and not (before and release.day and release.day >= before)
        ]


def releases_of(name: str, files: Iterable[File]) -> tuple[Release, ...]:
    """Newest first. Files of other packages, and those with no version, are left out."""
    by_spelling: dict[tuple[str, ...], list[File]] = {}
    for file in files:
        if file.is_wheel and file.name.count("-") >= 4:
            by_spelling.setdefault(tuple(file.name.split("-")[:2]), []).append(file)
        elif source := _source_name(name, file.name):
            by_spelling.setdefault(source, []).append(file)
    by_version: dict[Version, list[File]] = {}
    for (project, version), own in by_spelling.items():
        if canonicalize_name(project) == name:
            with suppress(InvalidVersion):
                by_version.setdefault(Version(version), []).extend(own)
    return tuple(
        Release(version, tuple(by_version[version]), all(f.yanked for f in by_version[version]))
        for version in sorted(by_version, reverse=True)
    )


def _source_name(name: str, file: str) -> tuple[str, str] | None:
    """A name may itself hold a dash and a digit, so the file's name is cut after the package's."""
    version = _VERSION_OF_SOURCE.fullmatch(file[len(name) :])
    return (file[: len(name)], version[1]) if version else None
