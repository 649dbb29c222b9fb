"""Upper limits on Python, which uv ignores and pip then enforces at install time."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Sequence

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from envgen.base.threads import in_parallel
from envgen.base.versions import minor
from envgen.index.releases import PackageIndex
from envgen.model.conflict import Conflict
from envgen.model.lock import PipPackage


def python_conflict(
    locked: Sequence[PipPackage], python: str, names: Collection[str], projects: PackageIndex
) -> Conflict | None:
    """Those of the named packages that exclude this Python, as far as can be read."""
    packages = [package for package in locked if package.name in names]
    limits = in_parallel(lambda package: _requires_python(package, projects), packages)
    faults = {
        package.name: f"{package.name} {package.version} needs Python {limit}, not {minor(python)}."
        for package, limit in zip(packages, limits, strict=True)
        if not limit.contains(python)
    }
    return Conflict("python", tuple(faults.values()), tuple(faults)) if faults else None


def _requires_python(package: PipPackage, projects: PackageIndex) -> SpecifierSet:
    with contextlib.suppress(InvalidSpecifier):
        return SpecifierSet(_stated_limit(package, projects))
    return SpecifierSet()


def _stated_limit(package: PipPackage, projects: PackageIndex) -> str:
    if package.is_direct:
        direct = projects.origins.direct_named(package.name)
        return direct.requires_python if direct else ""
    # A wheel built for one Python needs no asking.
    file = projects.file_of(package) if "-py" in package.files[0].name else None
    if not file or any(each.requires_python for each in projects.get(package.name).files):
        return file.requires_python if file else ""
    # Some indexes never say.
    metadata = projects.metadata(file)
    return metadata.requires_python if metadata else ""
