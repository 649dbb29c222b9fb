"""Choose stacks while holding on to what an existing bundle has locked."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from envgen import frontends
from envgen.base.versions import at_least, minor
from envgen.base.wording import quoted
from envgen.bundle.finding import command_for
from envgen.bundle.record import LockedTarget, Record
from envgen.catalog.companions import Demand
from envgen.catalog.load import load_catalog
from envgen.catalog.packages import package_facts, pip_name
from envgen.catalog.stacks import TENSORFLOW
from envgen.catalog.tensorflow1 import tensorflow_1
from envgen.choose import packages
from envgen.choose.member import Locked
from envgen.choose.plans import plan_targets
from envgen.errors import NoFitError
from envgen.hardware import host
from envgen.model.plan import Plan
from envgen.solve import dates
from envgen.solve.problem import Pins
from envgen.solve.requests import is_met, name_in
from envgen.target.dependency import Dependency, FromPath
from envgen.target.manifest import Manifest
from envgen.target.spec import Spec
from envgen.target.values import conda_name


def plans_for(
    manifest: Manifest, keep: Record | None, *, any_patch: bool = False, may_move: bool = False
) -> list[Plan]:
    """Offline: with what the matrices know of the added packages."""
    specs = [replace(spec, demands=known_demands(spec, keep)) for spec in manifest.specs()]
    return choose(specs, manifest.same_tensorflow, keep, any_patch=any_patch, guards=not may_move)


def choose(
    specs: Sequence[Spec],
    same_tensorflow: bool,
    keep: Record | None,
    *,
    any_patch: bool = False,
    guards: bool = True,
) -> list[Plan]:
    """With `guards`, no package may move the TensorFlow or Python of an existing bundle."""
    held = {spec.label: target for spec in specs if (target := held_target(spec, keep))}
    locked = {label: Locked(target.summary, any_patch) for label, target in held.items()}
    specs = [_holding(spec, held.get(spec.label)) for spec in specs]

    def plan(specs: Sequence[Spec]) -> list[Plan]:
        return plan_targets(specs, load_catalog(), locked, same_tensorflow)

    plans = plan(specs)
    if keep and locked and guards and any(spec.demands or spec.ruled_out for spec in specs):
        bare = plan([replace(spec, demands=(), ruled_out=()) for spec in specs])
        for before, after in zip(bare, plans, strict=True):
            if before.spec.label in held:
                _require_same_stack(held[before.spec.label], before, after, keep.folder)
    return plans


def _holding(spec: Spec, held: LockedTarget | None) -> Spec:
    same = held and (held.spec.gpus, held.spec.driver) == (spec.gpus, spec.driver)
    return replace(spec, held_stack=held.summary.stack_id) if held and same else spec


def _require_same_stack(held: LockedTarget, before: Plan, after: Plan, bundle: Path) -> None:
    locked = held.summary
    was, now = ((plan.stack.version, plan.choice.python) for plan in (before, after))
    if was == now or minor(was[0]) != minor(locked.version):
        return
    if was[0] == now[0] and was[1] != locked.python:
        return
    spec, stack = after.spec, before.stack
    why = packages.stack_objection(stack, spec) or packages.python_objection(stack, spec, was[1])
    version = f"--tensorflow {after.stack.minor if after.stack.listed else now[0]}"
    if stack.backend != TENSORFLOW:
        version = f"--add {stack.backend}=={now[0]}"
    options = [version] if was[0] != now[0] else []
    if was[1] != now[1] and (was[0] == now[0] or spec.ruled_out):
        options.append(f"--python {now[1]}")
    if spec.label and was[0] == now[0]:
        options.append(f"--target {spec.label}")
    new = (each for each in spec.dependencies if each not in held.spec.dependencies)
    options += [f"--add {quoted(as_typed(each, bundle))}" for each in new]
    raise NoFitError(
        f"this bundle has {stack.title} on Python {was[1]}, and keeps it unless you say so",
        details=[f"It {why.reason}." if why else "An added package does not suit it."],
        hint=f"to move it: {command_for('make', bundle, *options)}",
    )


def as_typed(dependency: Dependency, bundle: Path) -> str:
    """A stored path is relative to the bundle, and a typed one to the working folder."""
    if isinstance(source := dependency.source, FromPath):
        path = Path(os.path.normpath(bundle / source.path)).as_posix()
        dependency = replace(dependency, source=replace(source, path=path))
    return str(dependency)


def held_target(spec: Spec, keep: Record | None) -> LockedTarget | None:
    """A new date, back end or API asks for another environment, and not for this one amended."""
    target = keep.target(spec.label) if keep else None
    is_same = target and (target.summary.backend, target.spec.has_api_1) == (
        spec.backend,
        spec.has_api_1,
    )
    return target if target and is_same and spec.as_of in (None, target.spec.as_of) else None


def pins_for(
    plan: Plan, old: Record | None, *, latest: bool, release: Collection[str] = ()
) -> Pins:
    """Keep the old record's versions, except those released."""
    spec, as_of = plan.spec, dates.first_cut_off(plan, latest=latest)
    # A new or renamed target starts from its teammates' versions.
    before = old and (held_target(spec, old) if old.target(spec.label) else old.targets[0])
    if not before or before.summary.backend != plan.stack.backend:
        return Pins(as_of)
    same_stack = before.summary.stack_id == plan.stack.id
    if bool(spec.as_of) == bool(before.spec.as_of):
        as_of = dates.kept_cut_off(as_of, before.lock.as_of, same_stack=same_stack)
    is_amended = same_stack and before.label == spec.label
    return Pins(
        as_of,
        pip={name: v for name, v in before.lock.pip_versions.items() if name not in release},
        conda_files=[p.file for p in before.lock.conda if pip_name(p.name) not in release],
        is_stored=minor(before.summary.version) == plan.stack.minor,
        withheld=frozenset(_not_yet_taken(plan, before, release) if is_amended else ()),
    )


def _not_yet_taken(plan: Plan, before: LockedTarget, release: Collection[str]) -> Iterator[str]:
    """What envgen itself has come to ask of this very target since its lock was made."""
    pip, conda = [*plan.stack.requires, *plan.stack.prefers], []
    if _tools(plan.spec) == _tools(before.spec) and plan.choice.python == before.summary.python:
        needs = frontends.needs(plan.spec, plan.choice)
        pip, conda = [*pip, *needs.pip, *needs.wishes], [*needs.conda, *needs.conda_wishes]
    own = {text for demand in plan.spec.demands for text in demand.needs}
    for text in (text for text in pip if text not in own and name_in(text) not in release):
        if not is_met(Requirement(text), before.lock.pip_versions):
            yield text
    yield from (text for text in conda if conda_name(text) not in before.lock.conda_versions)


def _tools(spec: Spec) -> tuple[object, ...]:
    return spec.front_ends, spec.keras, spec.with_r, spec.with_spyder, spec.with_jupyterlab


def unsettled(spec: Spec, keep: Record | None) -> list[Dependency]:
    """The added packages that the bundle does not have yet, or has for another TensorFlow."""
    target = held_target(spec, keep)
    stays = target and (spec.versions is None or target.summary.version in spec.versions)
    versions = target.lock.pip_versions if target and stays else {}
    return [each for each in spec.from_indexes if not is_met(each.requirement, versions)]


def known_demands(spec: Spec, keep: Record | None) -> tuple[Demand, ...]:
    """From the matrices. A package that is locked asks for nothing that would move its bundle."""
    known, target = packages.known_demands(spec), held_target(spec, keep)
    if not target:
        return tuple(known)
    new, demands = {each.name for each in unsettled(spec, keep)}, []
    for demand in known:
        if demand.package in new:
            demands.append(demand)
        elif packages.allows(
            demand, tensorflow_1().version if spec.has_api_1 else target.summary.version
        ):
            is_chosen = demand.package == target.summary.keras_package
            keras_2 = demand.keras_2 and _has_keras_2(target)
            demands.append(
                replace(demand, keras_2=keras_2, keras=demand.keras if is_chosen else None)
            )
    demands += _locked_torch(spec, target, new)
    # Whichever of them chose Keras 2 would choose it again.
    is_steered = _has_keras_2(target) and not target.spec.keras and "r-keras" not in spec.front_ends
    has_settled = any(each.name not in new for each in spec.from_indexes)
    if is_steered and has_settled and not any(demand.keras_2 for demand in demands):
        demands.append(Demand("the added packages", keras_2=True))
    return tuple(demands)


def _locked_torch(spec: Spec, target: LockedTarget, new: Collection[str]) -> list[Demand]:
    """Whichever package brought it needs it still, unless one was taken out."""
    version, old = target.lock.pip_versions.get("torch"), package_facts().torch_without_cuda
    before, now = ({d.name or str(d) for d in each.dependencies} for each in (target.spec, spec))
    if not version or "torch" in new or ("torch" not in now and before - now):
        return []
    stays_old = version in SpecifierSet(old.versions) and target.spec.gpus == spec.gpus
    return [Demand("torch", torch=old.versions if stays_old else "")]


def _has_keras_2(target: LockedTarget) -> bool:
    return target.summary.keras_package == "tf-keras"


def warn_of_local_driver(plans: Sequence[Plan]) -> list[Plan]:
    """This machine never changes the choice, but its owner should hear of a driver too old."""
    here = host.host_os()
    if all(plan.spec.os != here for plan in plans):
        return list(plans)
    machine = host.detect()
    present = {gpu.compute_capability for gpu in machine.gpus}
    warned = []
    for plan in plans:
        needed, driver = plan.choice.min_driver, machine.driver
        declared = {card.gpu.compute_capability for card in plan.choice.cards if card.usable}
        is_this_machine = plan.spec.os == here and declared & present
        if is_this_machine and needed and driver and not at_least(driver, needed):
            warning = (
                f"This machine's driver is {driver}, and these versions need {needed} or later. "
                f"Upgrade it, or add --driver {driver} for versions that run on it."
            )
            plan = replace(plan, warnings=(*plan.warnings, warning))
        warned.append(plan)
    return warned
