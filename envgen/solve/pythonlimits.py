"""Upper limits on Python, which uv ignores and pip then enforces at install time."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from envgen.base.versions import minor
from envgen.index.archives import read_metadata
from envgen.index.releases import File, PackageIndex
from envgen.model.conflict import Conflict
from envgen.model.lock import PipPackage


def python_conflict(
    locked: Sequence[PipPackage], python: str, names: Collection[str], projects: PackageIndex
) -> Conflict | None:
    """Those of the named packages that exclude this Python, as far as can be read."""
    # A wheel built for one Python needs no asking.
    packages = [p for p in locked if p.name in names and "-py" in p.files[0].name]
    with ThreadPoolExecutor(8) as pool:
        limits = pool.map(lambda package: _requires_python(package, projects), packages)
    faults = {
        package.name: f"{package.name} {package.version} needs Python {limit}, not {minor(python)}."
        for package, limit in zip(packages, limits, strict=True)
        if not limit.contains(python)
    }
    return Conflict("python", tuple(faults.values()), tuple(faults)) if faults else None


def _requires_python(package: PipPackage, projects: PackageIndex) -> SpecifierSet:
    own, project = package.files[0], projects.get(package.name)
    listed = [file for release in project.releases for file in release.files] if project else []
    if any(file.requires_python for file in listed):
        limit = next((file.requires_python for file in listed if file.name == own.name), "")
    else:
        # Some indexes never say.
        file = File(own.name, own.url, own.sha256, own.size, None, "")
        metadata = read_metadata(file, projects.network)
        limit = metadata.requires_python if metadata else ""
    with contextlib.suppress(InvalidSpecifier):
        return SpecifierSet(limit)
    return SpecifierSet()
