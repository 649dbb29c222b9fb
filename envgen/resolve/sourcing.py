"""Decide where each of a project's packages comes from, and leave out those that none has."""

from __future__ import annotations

import re
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from envgen.base.threads import in_parallel
from envgen.catalog.packages import package_facts
from envgen.catalog.platforms import Platform
from envgen.errors import ToolError, redact
from envgen.index.origins import Origins
from envgen.index.releases import PackageIndex, Project, Release, is_of_a_stack
from envgen.project import ranges
from envgen.project.adoption import FROM_PIP, Adoption, Note
from envgen.project.facts import HasIndex
from envgen.project.indexes import saved_index
from envgen.project.merging import name_on_pip, versions_of
from envgen.resolve.sameproject import is_same_project
from envgen.solve.conda import CondaProject
from envgen.solve.session import Solvers
from envgen.target import values
from envgen.target.dependency import Dependency
from envgen.target.osnames import LABELS
from envgen.target.spec import Spec

_NAMED_FOR = {
    "windows": re.compile(r"^(py)?win|win32|windows"),
    "macos": re.compile(r"^pyobjc|macos"),
}
_NATIVE = "left out; it is a library or program of conda's: add conda:NAME if you call it"


def sourced(adoption: Adoption, spec: Spec, solvers: Solvers) -> Adoption:
    """conda's Python packages come from pip, so that one solver sees them all with TensorFlow's."""
    for fact in adoption.facts:
        if isinstance(fact, HasIndex) and fact.written not in ("", fact.url):
            solvers.use_login(fact.written)
    adoption = _with_searched_indexes(adoption, solvers.projects)
    index = solvers.projects.within(Origins(indexes=(*spec.indexes, *adoption.keys.indexes)))
    listed = [each for each in adoption.dependencies if not each.is_direct]
    in_conda = [each.name for each in listed if each.in_conda]
    on_channel = solvers.conda_projects(in_conda, spec.runs_on) if in_conda else {}
    native = [d for d in listed if d.in_conda and _is_native(d, on_channel.get(d.name))]
    index.prefetch(name_on_pip(each) for each in listed if each not in native)
    for each in listed:
        if name_on_pip(each) in package_facts().conda_only:
            adoption = _noted(adoption, each, None, "left out; it belongs to conda itself")
        elif each in native:
            adoption = _noted(adoption, each, None, _NATIVE) if adoption.is_dump else adoption
        elif each.in_conda:
            project = index.get(name_on_pip(each))
            adoption = _from_conda(adoption, each, on_channel.get(each.name), project, spec)
        elif values.may_apply(each.requirement, spec.runs_on, spec.python):
            why = _why_not_here(index.get(each.name), spec.runs_on)
            adoption = adoption.changing(each, None, why) if why else adoption
    return adoption


def _with_searched_indexes(adoption: Adoption, usual: PackageIndex) -> Adoption:
    """A package that such an index has of its own, and not as a mirror, is tied to that index."""
    listed = (d.name for d in adoption.dependencies if not d.is_direct and not d.in_conda)
    names = [name for name in dict.fromkeys(listed) if not is_of_a_stack(name)]
    indexes = {each.name: each for each in adoption.keys.indexes}
    for searched in adoption.searched:
        free = [n for n in names if not any(n in each.packages for each in indexes.values())]
        if own := _own_packages(searched, free, usual):
            before = indexes[searched.name].packages if searched.name in indexes else ()
            indexes[searched.name] = saved_index(searched, [*before, *own])
    return replace(adoption, keys=replace(adoption.keys, indexes=list(indexes.values())))


def _own_packages(searched: HasIndex, names: list[str], usual: PackageIndex) -> list[str]:
    try:
        found = in_parallel(lambda name: usual.has_its_own(searched.url, name), names)
    except ToolError as error:
        raise ToolError(
            f"{searched.origin} names the index {redact(searched.url)}, which cannot be read",
            details=[*error.details, "Without it, a public package could replace a private one."],
            hint="check that you can reach it, and put your login in ~/.netrc; "
            "if it is gone or is only a mirror, take that line out",
        ) from error
    return [name for name, is_own in zip(names, found, strict=True) if is_own]


def _is_native(dependency: Dependency, conda: CondaProject | None) -> bool:
    if dependency.name in package_facts().pip_names:
        return False
    return conda is not None and not conda.uses_python


def _from_conda(
    adoption: Adoption, wanted: Dependency, conda: CondaProject | None, pip: Project, spec: Spec
) -> Adoption:
    versions = versions_of(wanted)
    releases = pip.matching(versions) if versions is not None else []
    # In a whole environment's list, an exact version that pip has too is a second witness.
    is_witnessed = adoption.is_dump and bool(releases and ranges.exact(str(versions)))
    if not is_same_project(wanted.name, conda, pip) and not is_witnessed:
        if conda and not adoption.is_dump:
            return adoption
        if adoption.is_dump and not pip.releases:
            return _noted(adoption, wanted, None, _NATIVE)
        why = "pip's package of that name may be another one: --add it if it is the same"
        if not conda:
            absent = "neither conda-forge nor a package index has it"
            why = f"conda-forge does not have it, and {why}" if pip.releases else absent
        return adoption.changing(wanted, None, why)
    on_pip = Dependency(pip.name, _as_people_mean(versions, releases), origin=wanted.origin)
    has_wheel = any(release.wheels(spec.runs_on, spec.python) for release in releases)
    if conda and not has_wheel and not adoption.is_dump:
        spare = {wanted.name: on_pip} if releases else {}
        return replace(adoption, from_pip={**adoption.from_pip, **spare})
    if obstacle := _why_not_here(pip, spec.runs_on):
        return adoption.changing(wanted, None, obstacle)
    adoption = replace(adoption, prebuilt=adoption.prebuilt | {pip.name})
    return _noted(adoption, wanted, on_pip, FROM_PIP)


def _as_people_mean(versions: SpecifierSet | None, releases: list[Release]) -> str:
    """To conda, =1.5.3 is also 1.5.3.1; to people, it is that one release."""
    version = ranges.exact(str(versions or ""))
    if version and len(releases) == 1:
        return f"=={releases[0].version}"
    is_whole = version and version.count(".") > 1
    if is_whole and any(str(release.version) == version for release in releases):
        return f"=={version}"
    return str(versions or "")


def _why_not_here(project: Project, platform: Platform) -> str | None:
    if not project.releases:
        return "no package index has it"
    system, name, files = platform.os, project.name, project.files
    only_on = package_facts().only_on
    is_for_another = any(name in names for other, names in only_on.items() if other != system)
    wheels = [file for file in files if file.is_wheel]
    if wheels and not any(file.runs_on(platform) for file in wheels):
        # On Linux and macOS, people do build from source what has wheels only for Windows.
        is_named = any(like.search(name) for other, like in _NAMED_FOR.items() if other != system)
        is_for_another |= system == "windows" or is_named or wheels == files
    return f"it has no build for {LABELS[system]}" if is_for_another else None


def _noted(adoption: Adoption, old: Dependency, new: Dependency | None, outcome: str) -> Adoption:
    return adoption.exchanging(old, new).noting([Note(old.origin, old.name, outcome)])
