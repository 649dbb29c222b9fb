"""NumPy 2 cannot load what was compiled for NumPy 1, and few such wheels set an upper limit."""

from __future__ import annotations

from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from envgen.base.versions import major
from envgen.catalog.history import history
from envgen.index.releases import PackageIndex, Project, Release
from envgen.model.lock import PipPackage
from envgen.solve.problem import Problem


def built_for_numpy_1(
    problem: Problem, packages: Sequence[PipPackage], projects: PackageIndex
) -> dict[str, Version]:
    """The added packages that cannot load this set's NumPy, each with its last such release."""
    versions = {package.name: package.version for package in packages}
    spec, pins = problem.plan.spec, problem.pins
    # The age of a wheel is only a sign, and whoever asks for NumPy 2 may know better.
    if major(versions.get("numpy", "1")) == "1" or any(map(_asks_for_numpy_2, spec.requirements)):
        return {}
    stays = pins.is_stored and major(pins.pip.get("numpy", "1")) != "1"
    found = {}
    for name in sorted({canonicalize_name(each.name) for each in spec.requirements}):
        if name in versions and not (stays and pins.pip.get(name) == versions[name]):
            project = projects.get(name)
            own = project.matching(SpecifierSet(f"=={versions[name]}"))
            if own and _is_early(own[0]) and _links_numpy(own[0], problem, projects):
                found[str(name)] = _last_early(project)
    return found


def _asks_for_numpy_2(requirement: Requirement) -> bool:
    floors = (clause.version for clause in requirement.specifier if clause.operator[0] in "=>~")
    return requirement.name.lower() == "numpy" and any(major(v) not in ("0", "1") for v in floors)


def _is_early(release: Release) -> bool:
    return bool(release.day and release.day < history().numpy_2_builds_from)


def _links_numpy(release: Release, problem: Problem, projects: PackageIndex) -> bool:
    """A wheel for one Python's own interface holds extension modules."""
    wheels = release.wheels(problem.plan.spec.runs_on, problem.plan.choice.python)
    compiled = next((wheel for wheel in wheels if "-none-" not in wheel.name), None)
    metadata = projects.metadata(compiled) if compiled else None
    needs = (text for text in metadata.requires if "extra ==" not in text) if metadata else ()
    return any(Requirement(text).name.lower() == "numpy" for text in needs)


def _last_early(project: Project) -> Version:
    return max(release.version for release in project.releases if _is_early(release))
