"""The nearest stand-in for one pin that cannot be had as written."""

from __future__ import annotations

import re
from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.base.days import days_after
from envgen.catalog.packages import package_facts
from envgen.index.releases import File, PackageIndex, Release
from envgen.model.plan import Plan
from envgen.project.adoption import Wanted
from envgen.resolve.loosening import repinned, stated_version
from envgen.target import values

# A ready-made release further off than this is no stand-in for one that builds.
_NEAR_DAYS = 3 * 365


def real_version(wanted: Wanted, projects: PackageIndex) -> str | None:
    """For a version that never came out. None when it did."""
    requirement, project = Requirement(wanted.text), projects.get(wanted.name)
    stated = stated_version(requirement.specifier)
    if not project or not stated or project.matching(requirement.specifier):
        return None
    if projects.network.has_folders:
        return None
    series = f"=={stated.base_version}.*"
    if not project.matching(SpecifierSet(series)):
        nearest = _nearest(stated, project.matching(SpecifierSet()))
        series = f"=={nearest.version}" if nearest else ""
    return repinned(requirement, series)


def ready_made(wanted: Wanted, plan: Plan, projects: PackageIndex) -> str | None:
    """For a pin whose source code is unlikely to build. None for any other."""
    requirement, project = Requirement(wanted.text), projects.get(wanted.name)
    system, python = plan.spec.runs_on, plan.choice.python
    releases = project.matching(requirement.specifier) if project else []
    if not project or not releases or any(r.wheels(system, python) for r in releases):
        return None
    own = releases[0]
    ready = [r for r in project.matching(SpecifierSet()) if r.wheels(system, python)]
    nearest = _nearest(own.version, ready)
    if not nearest or not requirement.specifier or _is_built_for_the_stack(wanted.name, own):
        return None
    is_near = not (own.day and nearest.day and nearest.day > days_after(own.day, _NEAR_DAYS))
    # Someone who used conda, or uses Windows, may have no compiler.
    no_compiler = system.os == "windows" or (bool(wanted.build) and is_near)
    is_for_other_pythons = not own.source or _is_compiled(own.wheels(system))
    if is_for_other_pythons or (no_compiler and _is_compiled(nearest.files)):
        return repinned(requirement, f"=={nearest.version}")
    return None


def _nearest(version: Version, releases: Sequence[Release]) -> Release | None:
    """The next one up, unless one below shares more of its number. Releases are newest first."""
    above = [release for release in releases if release.version >= version][-1:]
    below = [release for release in releases if release.version < version][:1]

    def shared(release: Release) -> list[bool]:
        return [release.version.release[:n] == version.release[:n] for n in (1, 2)]

    return max([*above, *below], key=shared, default=None)


def _is_compiled(files: Sequence[File]) -> bool:
    return any(file.is_wheel and not file.name.endswith("-any.whl") for file in files)


def _is_built_for_the_stack(name: str, release: Release) -> bool:
    known = package_facts().source_only.get(name)
    return bool(known and Version(known.version) == release.version)


def wider(wanted: Wanted) -> str | None:
    """One step: =1.2.3, then =1.2, =1, and any version. None after that."""
    bare = values.CONDA_PREFIX + wanted.name
    if wanted.text == bare:
        return None
    shorter = re.fullmatch(r"==?(\d+(?:\.\d+)*)\.\w+(?:\.\*)?", wanted.text.removeprefix(bare))
    return f"{bare}={shorter[1]}" if shorter else bare
