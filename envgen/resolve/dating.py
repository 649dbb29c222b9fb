"""The cut-offs for one plan, and the versions that it keeps."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from envgen.base.days import days_after
from envgen.base.versions import major, minor
from envgen.bundle.record import Record
from envgen.catalog.companions import companions
from envgen.catalog.load import load_catalog
from envgen.catalog.packages import pip_name
from envgen.catalog.stacks import TENSORFLOW
from envgen.index.releases import PackageIndex, Project, Release
from envgen.model.lock import Lock
from envgen.model.plan import Plan
from envgen.resolve.held import held_target
from envgen.solve.requests import Pins, verified_date
from envgen.solve.study import is_pinned, numpy_limits, serves

# A companion may step back this far from the newest of its time, and no further.
_STEP_BACK_DAYS = 365
# Any other package that ends up this far behind is worth a warning.
_ANCIENT_DAYS = 3 * 365
_MOST_OPENED = 12


def pins_for(
    plan: Plan, old: Record | None, *, latest: bool, release: Collection[str] = ()
) -> Pins:
    """Keep the old record's versions, except those released."""
    as_of = None if latest else verified_date(plan)
    # A new or renamed target starts from its teammates' versions.
    before = old and (
        held_target(plan.spec, old) if old.target(plan.spec.label) else old.targets[0]
    )
    if plan.spec.as_of:
        # A TensorFlow that the card or the user asks for cannot do without packages of its own day.
        days = (stack.released or as_of or "" for stack in (plan.stack, plan.stack.torch) if stack)
        as_of = days_after(max(plan.spec.as_of, *days), 1)
    if not before or before.summary.backend != plan.stack.backend:
        return Pins(as_of)
    same_stack, was_dated = before.summary.stack_id == plan.stack.id, bool(before.spec.as_of)
    if bool(plan.spec.as_of) == was_dated:
        if before.lock.as_of is None or (as_of and same_stack):
            as_of = before.lock.as_of
        elif as_of:
            as_of = max(as_of, before.lock.as_of)
    return Pins(
        as_of,
        pip={name: v for name, v in before.lock.pip_versions.items() if name not in release},
        conda_files=[p.file for p in before.lock.conda if pip_name(p.name) not in release],
        is_stored=minor(before.summary.version) == plan.stack.minor,
    )


def dated(plan: Plan, pins: Pins, built_on_it: Collection[str], projects: PackageIndex) -> Pins:
    """Hold companions to the time when the plan's TensorFlow was the newest."""
    then, rows = superseded(plan), companions() if plan.stack.backend == TENSORFLOW else {}
    wishes = [Requirement(text) for text in plan.needs.wishes if text in rows]
    wanted = {canonicalize_name(r.name): r for r in (*wishes, *plan.spec.requirements)}
    held, floors, later, outgrown = set[str](), list[str](), set[str](), list[str]()
    made: list[str] = []
    for name, requirement in wanted.items():
        kept = pins.pip.get(name) if pins.is_stored else None
        if kept and requirement.specifier.contains(kept, True):
            continue
        project = projects.get(name) or Project(name, ())
        releases = project.matching(requirement.specifier)
        if project.releases and not _before(releases, pins.as_of if plan.spec.as_of else None):
            later.add(name)
        is_younger = releases and not _before(releases, then) and not is_pinned(requirement)
        if is_younger or (name not in built_on_it and name not in rows):
            continue
        if name in companions() and companions()[name].same_minor:
            releases = [r for r in releases if minor(str(r.version)) == plan.stack.minor]
        in_time = _before(releases, then)
        first = _first_to_serve(plan, requirement, releases, in_time, projects)
        if releases and not first:
            outgrown.append(name)
            continue
        held.add(name)
        if first and "numpy" not in wanted and not pins.is_stored and not plan.spec.as_of:
            floors += numpy_limits(first, plan.spec, plan.choice.python, projects)
        if first and first.day and name not in companions():
            made.append(first.day)
        if first and then and first not in in_time:
            then = days_after(first.day or then, 2)
            floors.append(f"{name}>={first.version}")
        elif not requirement.specifier and name not in later:
            floors += _floor(name, plan.stack.minor, _before(in_time, pins.as_of))
    return replace(
        pins,
        pip={name: version for name, version in pins.pip.items() if name not in held},
        companions=frozenset(held),
        companions_as_of=then if held else None,
        keras_as_of=_keras_date(plan, pins, made),
        floors=tuple(floors),
        later=frozenset(later),
        outgrown=tuple(outgrown),
    )


def superseded(plan: Plan) -> str | None:
    """The day that its TensorFlow stopped being the newest. None on another back end."""
    is_tensorflow = plan.stack.backend == TENSORFLOW
    return load_catalog().superseded(plan.stack.minor) if is_tensorflow else None


def _keras_date(plan: Plan, pins: Pins, made: list[str]) -> str | None:
    """Keras 3 moves on between TensorFlows, and its next release can break what is built on it."""
    floats = major(plan.choice.keras.version) == "3" and "." not in (plan.spec.keras or "")
    if not made or not floats or pins.is_stored or not pins.as_of:
        return None
    return min(days_after(max(*made, plan.stack.released or ""), 2), pins.as_of)


def _first_to_serve(
    plan: Plan,
    wanted: Requirement,
    releases: list[Release],
    in_time: list[Release],
    projects: PackageIndex,
) -> Release | None:
    """Its release of that time, or else the one that caught up with the TensorFlow soon after."""
    then = superseded(plan)
    if not then or not in_time:
        return next(iter(releases[::-1] if then else releases), None)
    spec = replace(plan.spec, python=plan.choice.python)
    onward = [release for release in releases if release.version >= in_time[0].version]
    onward = _before(onward, days_after(then, _STEP_BACK_DAYS))
    tried = onward[::-1][:_MOST_OPENED]
    return next((r for r in tried if serves(r, wanted, spec, plan.stack.minor, projects)), None)


def _before(releases: list[Release], day: str | None) -> list[Release]:
    return [release for release in releases if not (day and release.day and release.day >= day)]


def _floor(name: str, tensorflow: str, releases: list[Release]) -> list[str]:
    row = companions().get(name)
    # A row may itself hold the package back, and has been tried.
    if (
        not releases
        or not releases[0].day
        or (row and any(t.startswith(name) for t in row.needs_on(name, tensorflow)))
    ):
        return []
    oldest = days_after(releases[0].day, -_STEP_BACK_DAYS)
    return [f"{name}>={min(r.version for r in releases if (r.day or oldest) >= oldest)}"]


def surprises(
    plan: Plan, pins: Pins, lock: Lock, built_on_it: Collection[str], projects: PackageIndex
) -> Iterator[str]:
    """Added packages whose version nobody would expect."""
    then = superseded(plan)
    for requirement in plan.spec.requirements:
        name = canonicalize_name(requirement.name)
        version = lock.pip_versions.get(name)
        project = projects.get(name) if version and pins.pip.get(name) != version else None
        if not project or not version:
            continue
        own = next(iter(project.matching(SpecifierSet(f"=={version}"))), None)
        offered = project.matching(requirement.specifier, lock.as_of)
        ready = [r for r in offered if r.wheels(plan.spec.runs_on, plan.choice.python)]
        if not own or not own.day:
            continue
        if own.version.is_prerelease and not requirement.specifier.prereleases:
            yield f"{name} {version} is a pre-release: it has no other."
        elif plan.spec.as_of and own.day > max(plan.spec.as_of, plan.stack.released or ""):
            yield f"{name} {version} came out on {own.day}, after the date that was asked for."
        elif name in built_on_it and then and own.day > days_after(then, _STEP_BACK_DAYS):
            year = own.day[:4]
            yield f"{name} {version} is from {year}, long after TensorFlow {plan.stack.minor}."
        elif (
            name not in pins.companions
            and ready
            and (ready[0].day or "") > days_after(own.day, _ANCIENT_DAYS)
        ):
            yield (
                f"{name} is held at {version}, from {own.day[:4]}: the other packages allow no "
                f"later one. To see why, add {name}>={ready[0].version}."
            )
