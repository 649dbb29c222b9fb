"""Choose stacks while holding on to what an existing bundle has locked."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from envgen.base.versions import at_least, minor
from envgen.base.wording import quoted
from envgen.bundle.finding import command_for
from envgen.catalog.companions import Demand
from envgen.catalog.load import load_catalog
from envgen.catalog.packages import package_facts
from envgen.catalog.stacks import TENSORFLOW
from envgen.choose import packages
from envgen.choose.member import Locked
from envgen.choose.plans import plan_targets
from envgen.errors import NoFitError
from envgen.hardware import host
from envgen.model.plan import Plan
from envgen.target.manifest import Manifest
from envgen.target.spec import Spec
from envgen.target.values import package_name

if TYPE_CHECKING:
    from envgen.bundle.record import LockedTarget, Record


def plans_for(manifest: Manifest, keep: Record | None, *, any_patch: bool = False) -> list[Plan]:
    """Offline: with what the matrices know of the added packages."""
    specs = [with_known_demands(spec, keep) for spec in manifest.specs()]
    return choose(specs, manifest.same_tensorflow, keep, any_patch=any_patch)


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
    options = [version] * (was[0] != now[0])
    options += [f"--python {now[1]}"] * (
        was[1] != now[1] and (was[0] == now[0] or bool(spec.ruled_out))
    )
    options += [f"--target {spec.label}"] * bool(spec.label and was[0] == now[0])
    options += [f"--add {quoted(each)}" for each in spec.add_pip if each not in held.spec.add_pip]
    raise NoFitError(
        f"this bundle has {stack.title} on Python {was[1]}, and keeps it unless you say so",
        details=[f"It {why.reason}." if why else "An added package does not suit it."],
        hint=f"to move it: {command_for('make', bundle, *options)}",
    )


def held_target(spec: Spec, keep: Record | None) -> LockedTarget | None:
    """A new date or back end asks for another environment, and not for this one amended."""
    target = keep.target(spec.label) if keep else None
    is_same = target and target.summary.backend == spec.backend
    return target if target and is_same and spec.as_of in (None, target.spec.as_of) else None


def unsettled(spec: Spec, keep: Record | None) -> list[Requirement]:
    """The added packages that the bundle does not have yet, or has for another TensorFlow."""
    target = held_target(spec, keep)
    stays = target and (spec.versions is None or target.summary.version in spec.versions)
    versions = target.lock.pip_versions if target and stays else {}
    return [
        each
        for each in spec.requirements
        if not (version := versions.get(canonicalize_name(each.name)))
        or not each.specifier.contains(version, True)
    ]


def with_known_demands(spec: Spec, keep: Record | None) -> Spec:
    """A package that is locked already asks for nothing that would move its bundle."""
    new, target = (
        {canonicalize_name(r.name) for r in unsettled(spec, keep)},
        held_target(spec, keep),
    )
    demands = []
    for demand in packages.known_demands(spec):
        if demand.package in new or not target:
            demands.append(demand)
        elif packages.allows(demand, target.summary.version):
            demands.append(replace(demand, keras_2=demand.keras_2 and _has_keras_2(target)))
    demands += _locked_torch(spec, target, new) if target else []
    # Whichever of them chose Keras 2 would choose it again.
    is_steered = target and _has_keras_2(target) and not target.spec.keras
    settled = [r for r in spec.requirements if canonicalize_name(r.name) not in new]
    if (
        is_steered
        and settled
        and "r-keras" not in spec.front_ends
        and not any(d.keras_2 for d in demands)
    ):
        demands.append(Demand("the added packages", keras_2=True))
    return replace(spec, demands=tuple(demands))


def _locked_torch(spec: Spec, target: LockedTarget, new: Collection[str]) -> list[Demand]:
    """Whichever package brought it needs it still, unless one was taken out."""
    version, old = target.lock.pip_versions.get("torch"), package_facts().torch_without_cuda
    names = [set(map(package_name, each.added)) for each in (target.spec, spec)]
    if not version or "torch" in new or ("torch" not in names[1] and names[0] - names[1]):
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
