"""Changes to a project that need no solver: its date, and pins that cannot be had as written."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TypeVar

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.base.days import days_after
from envgen.bundle.record import Record
from envgen.catalog.history import history
from envgen.catalog.packages import package_facts
from envgen.choose import keras, packages
from envgen.errors import NoFitError
from envgen.index.releases import File, Project, Release
from envgen.model.conflict import Conflict
from envgen.model.plan import Plan
from envgen.project.adoption import Adoption
from envgen.resolve.constraints import Adjustment, Constraints
from envgen.resolve.held import held_target, plans_for
from envgen.resolve.loosening import pins_of, pins_on, stated_version
from envgen.resolve.planner import Planner
from envgen.solve import dates
from envgen.target import values
from envgen.target.dependency import Dependency
from envgen.target.manifest import Manifest

_Given = TypeVar("_Given")
# A ready-made release further off than this is no stand-in for one that builds.
_NEAR_DAYS = 3 * 365


def made_possible(planner: Planner, constraints: Constraints) -> Constraints:
    """The project before its first trial: dated, and with a stack that its pins allow."""
    spec, adoption = planner.manifest(constraints).specs()[0], constraints.adoption
    index = planner.index(spec)
    index.prefetch(each.name for each in pins_on(spec, adoption))
    for each in pins_on(spec, adoption):
        if (real := _real_version(each, index.get(each.name))) is not None:
            why = "no package index has that version"
            adoption = adoption.changing(each, replace(each, specifier=real), why)
    adoption = possible_offline(adoption, planner.manifest_with, planner.keep)
    constraints = _heeding_the_possible(planner, replace(constraints, adoption=adoption))
    plan = planner.plans(constraints)[0]
    target, versions = held_target(plan.spec, planner.keep), plan.spec.versions
    # An existing bundle is amended, and not rebuilt, unless the project moves its TensorFlow.
    if plan.spec.as_of or (target and (not versions or target.summary.version in versions)):
        return constraints
    projects = {each.name: index.get(each.name) for each in plan.spec.from_indexes}
    day = dates.project_date(plan, adoption.built, projects)
    dated = replace(constraints, adoption=constraints.adoption.with_keys(**{"as-of": day}))
    return _heeding_the_possible(planner, dated) if day else constraints


def _real_version(pin: Dependency, project: Project) -> str | None:
    """The specifier for a version that never came out. None when it did."""
    stated = stated_version(pin.specifier)
    if not stated or not project.releases or project.matching(SpecifierSet(pin.specifier)):
        return None
    series = f"=={stated.base_version}.*"
    if project.matching(SpecifierSet(series)):
        return series
    nearest = _nearest(stated, project.matching(SpecifierSet()))
    return f"=={nearest.version}" if nearest else ""


def possible_offline(
    adoption: Adoption, manifest_with: Callable[[Adoption], Manifest], keep: Record | None
) -> Adoption:
    """Where the matrices show that a pin fits no stack here, it moves or is left out."""

    def plan(adoption: Adoption) -> Plan:
        return plans_for(manifest_with(adoption), keep, may_move=True)[0]

    if _has_a_stack(plan, adoption):
        return adoption
    spec = manifest_with(adoption).specs()[0]
    demands = {d.package: d for d in packages.known_demands(spec) if d.tensorflow or d.keras}
    # Keras comes first, since the project's own code is written for it.
    steering = [pin for pin in pins_on(spec, adoption) if pin.name in demands]
    steering.sort(key=lambda pin: not demands[pin.name].keras)
    for at, pin in enumerate(steering):
        later = steering[at + 1 :]
        if not _has_a_stack(plan, _without(adoption, later)):
            # This raises what is not the project's fault.
            best = plan(_without(adoption, [pin, *later]))
            if demands[pin.name].keras:
                adoption = _nearest_keras(pin, best, adoption)
            else:
                adoption = adoption.changing(pin, None, f"it {demands[pin.name].why}")
    return adoption


def _without(adoption: Adoption, pins: Sequence[Dependency]) -> Adoption:
    return replace(adoption, dependencies=tuple(d for d in adoption.dependencies if d not in pins))


def _heeding_the_possible(planner: Planner, constraints: Constraints) -> Constraints:
    """A release that needs a TensorFlow which cannot be had is left for the solver to replace."""
    if _has_a_stack(planner.plans, constraints):
        return constraints
    pins = pins_on(planner.manifest(constraints).specs()[0], constraints.adoption)
    constraints = replace(constraints, unheeded=frozenset(pins))
    studied = planner.study(planner.plans(constraints)[0].spec, constraints)
    limiting = {each.demand.package for each in studied if each.demand.tensorflow}
    constraints = replace(constraints, unheeded=frozenset(p for p in pins if p.name in limiting))
    for pin in (each for each in pins if each.name in limiting):
        heeding = replace(constraints, unheeded=constraints.unheeded - {pin})
        constraints = heeding if _has_a_stack(planner.plans, heeding) else constraints
    return constraints


def _has_a_stack(plan: Callable[[_Given], object], given: _Given) -> bool:
    try:
        plan(given)
    except NoFitError:
        return False
    return True


def _nearest_keras(pin: Dependency, plan: Plan, adoption: Adoption) -> Adoption:
    stack = plan.stack
    offered = next((each for each in stack.keras if each.package == pin.name), None)
    if not offered:
        return adoption.changing(pin, None, f"{stack.title} brings a Keras of its own")
    first, *later = keras.releases(offered)
    oldest = stated_version(offered.accepts) or Version(first)
    is_older = (stated_version(pin.specifier) or oldest) <= oldest
    if first in history().keras:
        specifier = f"=={first if is_older or not later else later[-1]}"
    else:
        specifier = f"=={oldest}.*" if is_older else offered.accepts
    why = f"it is the nearest that works with {stack.title}"
    return adoption.changing(pin, replace(pin, specifier=specifier), why)


def amended(
    planner: Planner, plan: Plan, constraints: Constraints, found: Collection[str]
) -> Constraints | None:
    """The changes that follow once the stack is known, or None if there are none.

    `found` names the pip packages of a trial that fits.
    """
    adoption, index = constraints.adoption, planner.index(plan.spec)
    for pin in pins_on(plan.spec, adoption):
        had_a_build = pin.name in adoption.prebuilt
        if pin.name not in constraints.freed and (
            ready := _ready_made(pin, index.get(pin.name), plan, had_a_build)
        ):
            why = f"it has no ready-made build for Python {plan.choice.python} on this system"
            adoption = adoption.changing(pin, replace(pin, specifier=f"=={ready.version}"), why)
    # Two solvers may not agree on a package that both have to supply.
    for name in sorted(name for name, each in adoption.from_pip.items() if each.name in found):
        adoption = adoption.taking_from_pip(name)
    is_fitted = bool(found) or not pins_of(adoption)
    if adoption == constraints.adoption and is_fitted:
        return None
    own = replace(constraints.of(plan.spec.label), stays=True)
    changed = replace(constraints, adoption=_on_python(adoption, plan))
    return changed.with_target(plan.spec.label, own)


def with_its_python(plan: Plan, constraints: Constraints) -> Constraints:
    """envgen.yml has no key for a range of Pythons, so it keeps the one that was chosen."""
    if constraints.adoption.pythons == values.PYTHONS:
        return constraints
    return replace(constraints, adoption=_on_python(constraints.adoption, plan))


def _on_python(adoption: Adoption, plan: Plan) -> Adoption:
    return adoption if plan.spec.python else adoption.with_keys(python=plan.choice.python)


def _ready_made(pin: Dependency, project: Project, plan: Plan, had_a_build: bool) -> Release | None:
    """For a pin whose source code is unlikely to build. None for any other."""
    system, python = plan.spec.runs_on, plan.choice.python
    releases = project.matching(SpecifierSet(pin.specifier)) if pin.specifier else []
    if not releases or any(release.wheels(system, python) for release in releases):
        return None
    own, known = releases[0], package_facts().source_only.get(pin.name)
    ready = [r for r in project.matching(SpecifierSet()) if r.wheels(system, python)]
    nearest = _nearest(own.version, ready)
    if not nearest or (known and Version(known.version) == own.version):
        return None
    is_near = not (own.day and nearest.day and nearest.day > days_after(own.day, _NEAR_DAYS))
    # Someone who used conda, or uses Windows, may have no compiler.
    no_compiler = system.os == "windows" or (had_a_build and is_near)
    is_for_other_pythons = not own.source or _is_compiled(own.wheels(system))
    return (
        nearest if is_for_other_pythons or (no_compiler and _is_compiled(nearest.files)) else None
    )


def _nearest(version: Version, releases: Sequence[Release]) -> Release | None:
    """The next one up, unless one below shares more of its number. Releases are newest first."""
    above = [release for release in releases if release.version >= version][-1:]
    below = [release for release in releases if release.version < version][:1]

    def shared(release: Release) -> list[bool]:
        return [release.version.release[:n] == version.release[:n] for n in (1, 2)]

    return max([*above, *below], key=shared, default=None)


def _is_compiled(files: Sequence[File]) -> bool:
    return any(file.is_wheel and not file.name.endswith("-any.whl") for file in files)


def after_conda(constraints: Constraints, conflict: Conflict) -> Adjustment | None:
    """Take one of the project's conda packages from pip, widen its version, or leave it out."""
    adoption = constraints.adoption
    in_conda = sorted((each for each in adoption.dependencies if each.in_conda), key=str)
    named = [each for each in in_conda if each.name in conflict.involves]
    suspects = named or [each for each in in_conda if each.name in adoption.from_pip]
    if not suspects:
        return None
    pin = max(suspects, key=lambda each: (each.name in adoption.from_pip, bool(each.specifier)))
    if pin.name in adoption.from_pip:
        adoption = adoption.taking_from_pip(pin.name)
    else:
        adoption = adoption.changing(pin, _wider(pin), "conda-forge has no build of it that fits")
    return Adjustment(replace(constraints, adoption=adoption), f"Trying another {pin.name}")


def _wider(pin: Dependency) -> Dependency | None:
    """One step: =1.2.3, then =1.2, =1, and any version. None after that."""
    shorter = re.fullmatch(r"==?(\d+(?:\.\d+)*)\.\w+(?:\.\*)?", pin.specifier)
    return replace(pin, specifier=f"={shorter[1]}" if shorter else "") if pin.specifier else None
