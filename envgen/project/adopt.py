"""Settle a project's facts into an adoption, as far as that needs no index."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from packaging.specifiers import SpecifierSet

from envgen.catalog.packages import cuda_part, package_facts, pip_name
from envgen.catalog.platforms import Platform
from envgen.errors import InputError, excerpt
from envgen.project import frameworks, ranges
from envgen.project.adoption import Adoption, Note, Relaxed
from envgen.project.facts import (
    Fact,
    HasFolder,
    LeftOut,
    Limits,
    Locks,
    NamesEnvironment,
    Needs,
    NeedsPython,
    NeedsUnknown,
    Reworded,
)
from envgen.project.file import located
from envgen.project.frameworks import KERASES, Wish
from envgen.project.indexes import with_indexes
from envgen.project.merging import as_locked, combined, merged, name_on_pip, versions_of
from envgen.project.wheelhouse import from_folders
from envgen.target import values
from envgen.target.dependency import BUNDLE_PINS, Dependency, FromIndex

_Line = Needs | Limits | Locks
_CHOSEN = "left out; envgen chooses these to suit TensorFlow and the card"
# People list these by hand. The others among conda's basics show that conda wrote the file.
_ASKED_FOR = ("pip", "setuptools", "wheel")


def adopt(facts: Sequence[Fact], platform: Platform, python: str | None = None) -> Adoption:
    """Earlier facts come before later ones. `python` is the user's, whatever the project says."""
    lines = [fact for fact in facts if isinstance(fact, _Line)]
    tensorflows = _wishes(lines, package_facts().tensorflows, platform)
    lines = [line for line in lines if not line.only_with]
    kerases = _wishes((each for each in lines if not each.dependency.is_direct), KERASES, platform)
    forks = _wishes(lines, _locked_at_several_versions(lines), platform)

    def with_pythons(ignoring: set[Path]) -> Adoption:
        wishes = [each for each in _python_wishes(facts) if each.origin.file not in ignoring]
        found = frameworks.with_python(Adoption(facts=tuple(facts)), wishes)
        if python and all(
            each.pythons == values.PYTHONS for each in (*tensorflows, *kerases, *forks)
        ):
            return found
        allowed = (python,) if python else found.pythons
        alike = frameworks.pythons_alike(allowed, tensorflows, [*kerases, *forks], platform)
        return replace(found, pythons=alike)

    def applying(wishes: list[Wish], adoption: Adoption, ignoring: set[Path]) -> list[Wish]:
        own = (each for each in wishes if adoption.pythons[0] in each.pythons)
        return [each for each in own if each.fact.origin.file not in ignoring]

    adoption = with_pythons(set())
    settled, contrary = frameworks.with_tensorflow(adoption, applying(tensorflows, adoption, set()))
    if contrary:
        adoption = with_pythons(contrary)
        settled, _ = frameworks.with_tensorflow(adoption, applying(tensorflows, adoption, set()))
    adoption = _with_packages(settled, _but_for(lines, contrary), platform)
    adoption = frameworks.with_keras(adoption, applying(kerases, adoption, contrary))
    return with_indexes(_with_the_rest(adoption, [f for f in facts if not f.only_with]))


def is_chosen_by_envgen(dependency: Dependency) -> bool:
    facts, name = package_facts(), dependency.name
    if name in KERASES:
        return not dependency.is_direct
    known = ("python", "pip", *facts.tensorflows, *facts.conda_cuda, *facts.follow_tensorflow)
    comes_with_python = dependency.in_conda and name in facts.follow_python
    return (
        name in known
        or comes_with_python
        or name.startswith(("cuda-nvcc", BUNDLE_PINS))
        or bool(cuda_part(name))
    )


def _pythons(line: _Line, platform: Platform) -> tuple[str, ...]:
    """Those on which its marker holds."""
    with located(line.origin):
        return _pythons_for(line.dependency.marker, platform)


@cache
def _pythons_for(marker: str, platform: Platform) -> tuple[str, ...]:
    requirement = Dependency("package", marker=marker).requirement
    return tuple(p for p in values.PYTHONS if values.may_apply(requirement, platform, p))


def _versions(line: _Line) -> SpecifierSet:
    versions = versions_of(line.dependency)
    if versions is None:
        raise InputError(
            f"{line.origin}: {excerpt(line.text)!r} is not a conda package",
            hint=f"write {line.dependency.name}=2.10",
        )
    return versions


def _wishes(lines: Iterable[_Line], names: Sequence[str], platform: Platform) -> list[Wish]:
    named = (line for line in lines if line.dependency.name in names)
    wishes = (Wish(x, x.dependency.name, _versions(x), _pythons(x, platform)) for x in named)
    # What is listed comes before a constraint, and that before a lock.
    ranks: dict[type, int] = {Limits: 1, Locks: 2}
    return sorted((w for w in wishes if w.pythons), key=lambda w: ranks.get(type(w.fact), 0))


def _locked_at_several_versions(lines: Sequence[_Line]) -> list[str]:
    versions: dict[str, set[str]] = {}
    for each in (x.dependency for x in lines if isinstance(x, Locks) and x.dependency.marker):
        versions.setdefault(each.name, set()).add(each.specifier)
    return [name for name, own in versions.items() if len(own) > 1]


def _python_wishes(facts: Sequence[Fact]) -> list[NeedsPython]:
    return [
        fact
        if isinstance(fact, NeedsPython)
        else NeedsPython(fact.origin, fact.text, _versions(fact))
        for fact in facts
        if not fact.only_with
        and (
            isinstance(fact, NeedsPython)
            or (isinstance(fact, _Line) and fact.dependency.name == "python")
        )
    ]


def _but_for(lines: Sequence[_Line], contrary: set[Path]) -> list[_Line]:
    """A file for another environment adds packages, and changes no other file's."""
    others = {pip_name(x.dependency.name) for x in lines if x.origin.file not in contrary} - {""}
    return [
        line
        for line in lines
        if line.origin.file not in contrary
        or (isinstance(line, Needs) and pip_name(line.dependency.name) not in others)
    ]


def _with_packages(adoption: Adoption, lines: Sequence[_Line], platform: Platform) -> Adoption:
    needs = [line for line in lines if isinstance(line, Needs)]
    applying = [x for x in lines if {*adoption.pythons} & {*_pythons(x, platform)}]
    adoption = _noting_what_envgen_chooses(adoption, [x for x in applying if isinstance(x, Needs)])
    # A line for another system is kept for the teammate who has one.
    listed = [_renamed(each) for each in needs if not is_chosen_by_envgen(each.dependency)]
    others = [line for line in applying if not is_chosen_by_envgen(line.dependency)]
    dependencies, relaxed = merged(listed)
    adoption = replace(adoption, dependencies=tuple(dependencies)).noting(relaxed=relaxed)
    adoption = _limited(adoption, [x for x in others if isinstance(x, Limits)])
    adoption = _locked(adoption, [x for x in others if isinstance(x, Locks)], platform)
    folders = [f.path for f in adoption.facts if isinstance(f, HasFolder) and not f.only_with]
    placed = from_folders(adoption.dependencies, folders, platform)
    in_conda = [each.dependency.name for each in needs if each.dependency.in_conda]
    basics = {*in_conda} & {*package_facts().follow_python} - {*_ASKED_FOR}
    return replace(
        adoption,
        dependencies=tuple(_storable(each) for each in placed if not is_chosen_by_envgen(each)),
        is_dump=len(basics) >= 3,
        built=max((each.built for each in needs if each.built), default=None),
    )


def _noting_what_envgen_chooses(adoption: Adoption, needs: Sequence[Needs]) -> Adoption:
    for line in needs:
        name, where = line.dependency.name, str(line.origin)
        if isinstance(line, Reworded):
            adoption = adoption.noting(
                relaxed=[Relaxed(name, line.text, str(line.dependency), line.why)]
            )
        if name in package_facts().tensorflows and line.dependency.is_direct:
            why = "envgen installs the build of TensorFlow that fits the card"
            adoption = adoption.noting(relaxed=[Relaxed(name, excerpt(line.text, 100), None, why)])
        elif name in package_facts().stand_ins and line.dependency.source == FromIndex():
            adoption = adoption.noting([Note(where, name, f"taken as {_renamed(line)}")])
        elif is_chosen_by_envgen(line.dependency):
            is_key = name in ("python", "pip", *KERASES, *package_facts().tensorflows)
            adoption = adoption.noting([] if is_key else [Note(where, name, _CHOSEN)])
    return adoption


def _renamed(line: Needs) -> Dependency:
    """A stand-in's versions are not those of the package that it stands for."""
    each = replace(line.dependency, origin=str(line.origin))
    meant = package_facts().stand_ins.get(each.name) if each.source == FromIndex() else None
    return replace(each, name=meant, spelling="", specifier="") if meant else each


def _limited(adoption: Adoption, limits: Sequence[Limits]) -> Adoption:
    for line in limits:
        limit = line.dependency
        listed = [each for each in adoption.dependencies if name_on_pip(each) == limit.name]
        if not listed and not limit.is_direct:
            adoption = replace(adoption, limits=(*adoption.limits, limit))
        elif limit.marker or limit.is_direct:
            dependencies, relaxed = merged([*adoption.dependencies, limit])
            adoption = replace(adoption, dependencies=tuple(dependencies)).noting(relaxed=relaxed)
        else:
            for each in listed:
                adoption = _narrowed(adoption, each, combined(each, limit), line)
    return adoption


def _locked(adoption: Adoption, lines: Sequence[Locks], platform: Platform) -> Adoption:
    locks: dict[str, list[Locks]] = {}
    for line in lines:
        locks.setdefault(name_on_pip(line.dependency), []).append(line)
    places = {each.source for each in adoption.dependencies}
    listed = set(map(name_on_pip, adoption.dependencies))
    for each in adoption.dependencies:
        own = locks.get(name_on_pip(each), [])
        if own and _pythons_for(each.marker, platform):
            now = as_locked(each, [line.dependency for line in own])
            adoption = _narrowed(adoption, each, now, own[0])
    rest = {name: own[-1].dependency for name, own in locks.items() if name not in listed}
    # No index may stand in for one of these, so they are listed.
    direct = [
        replace(d, marker="") for d in rest.values() if d.is_direct and d.source not in places
    ]
    versions = {name: ranges.pinned_version(each.specifier) for name, each in rest.items()}
    return replace(
        adoption,
        dependencies=(*adoption.dependencies, *direct),
        locked={name: version for name, version in versions.items() if version},
    )


def _narrowed(adoption: Adoption, old: Dependency, new: Dependency | None, by: _Line) -> Adoption:
    if new:
        return adoption.exchanging(old, new)
    was = f"{by.text} in {by.origin.file}"
    return adoption.noting(
        relaxed=[Relaxed(old.name, was, None, f"it contradicts {old} in {old.origin}")]
    )


def _storable(dependency: Dependency) -> Dependency:
    """A lock's condition can run to pages. It has been found to hold here."""
    return replace(dependency, marker="") if len(dependency.marker) > 200 else dependency


def _with_the_rest(adoption: Adoption, facts: Sequence[Fact]) -> Adoption:
    for fact in facts:
        where = str(fact.origin)
        if isinstance(fact, NeedsUnknown):
            why = f"{fact.why}; give any package that is missing with --add"
            adoption = adoption.noting(relaxed=[Relaxed("", f"what {where} needs", None, why)])
        elif isinstance(fact, LeftOut) and fact.is_loss:
            name, was = fact.package or fact.text, excerpt(fact.text, 100)
            adoption = adoption.noting(relaxed=[Relaxed(excerpt(name), was, None, fact.why)])
        elif isinstance(fact, LeftOut):
            adoption = adoption.noting([Note(where, fact.text, f"left out; {fact.why}")])
        elif isinstance(fact, NamesEnvironment) and not adoption.keys.name:
            try:
                adoption = adoption.with_keys(name=values.name(fact.text))
            except InputError as error:
                adoption = adoption.noting([Note(where, "name:", f"left out; {error.message}")])
    return adoption
