"""From a search's constraints to the problem that each target's solvers are given."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from envgen.bundle.record import Record
from envgen.catalog.companions import Demand
from envgen.index.origins import Origins
from envgen.index.releases import PackageIndex
from envgen.model.plan import Plan
from envgen.project.adoption import Adoption
from envgen.resolve import direct, held
from envgen.resolve.constraints import Constraints
from envgen.resolve.study import Studied, limits_of_its_time, serves, study
from envgen.solve import dates
from envgen.solve.problem import Pins, Problem
from envgen.solve.session import Solvers
from envgen.target import values
from envgen.target.dependency import Dependency
from envgen.target.manifest import Manifest
from envgen.target.spec import Ruling, Spec

# In a longer list, only packages named after TensorFlow, and pins that must move, are opened.
_MOST_OPENED = 40


@dataclass
class Planner:
    # envgen.yml, as it would be with this adoption.
    manifest_with: Callable[[Adoption], Manifest]
    solvers: Solvers
    bundle: Path
    # The record whose stacks stay, and how each plan gets the versions that it keeps.
    keep: Record | None
    pins_for: Callable[[Plan], Pins]
    any_patch: bool = False
    # Whether packages may move the TensorFlow or Python of an existing bundle.
    may_move: bool = False
    # The record whose packages keep their sources, but for those that are to be fetched anew.
    sources: Record | None = None
    refresh: Collection[str] = ()
    # Each answer takes long, and a search asks the same again and again.
    _declared: tuple[Adoption, Manifest, list[Spec]] | None = None
    _origins: dict[str | None, Origins] = field(default_factory=dict)
    _studied: dict[tuple[object, ...], Studied] = field(default_factory=dict)

    def manifest(self, constraints: Constraints) -> Manifest:
        return self._read(constraints.adoption)[1]

    def problems(self, constraints: Constraints, *, guards: bool = False) -> list[Problem]:
        """With `guards`, a choice that moves an existing bundle unasked is refused."""
        return [self.problem(plan, constraints) for plan in self.plans(constraints, guards=guards)]

    def plans(self, constraints: Constraints, *, guards: bool = False) -> list[Plan]:
        _, manifest, declared = self._read(constraints.adoption)
        specs = [self._with_findings(spec, constraints) for spec in declared]
        guards = guards and not self.may_move
        return held.choose(
            specs, manifest.same_tensorflow, self.keep, any_patch=self.any_patch, guards=guards
        )

    def plan_for(self, label: str | None, constraints: Constraints) -> Plan:
        return next(plan for plan in self.plans(constraints) if plan.spec.label == label)

    def problem(self, plan: Plan, constraints: Constraints) -> Problem:
        spec, adoption = plan.spec, constraints.adoption
        pins, leeway = self.pins_for(plan), constraints.of(spec.label).leeway
        if adoption.locked:
            locked = frozenset(adoption.locked)
            pins = replace(pins, pip={**pins.pip, **adoption.locked}, timeless=locked)
        origins = self.origins(spec)
        index, wanted = self.index(spec), dates.wanted(plan)
        index.prefetch(wanted)
        studied = self.study(spec, constraints)
        built_on_it = frozenset(each.demand.package for each in studied if each.is_companion)
        projects = {name: index.get(name) for name in wanted}
        cut_offs, expected = dates.dates_for(
            plan, pins, leeway, built_on_it, projects, partial(serves, plan, index)
        )
        if not pins.is_stored:
            caps = (
                cap for each in expected.items() for cap in limits_of_its_time(plan, index, *each)
            )
            cut_offs = replace(cut_offs, limits=(*cut_offs.limits, *caps))
        return Problem(plan, pins, cut_offs, leeway, origins, adoption.limits, built_on_it)

    def origins(self, spec: Spec) -> Origins:
        """Its local and git packages, and its private indexes. No search changes those."""
        if spec.label not in self._origins:
            locked = self.sources.trusted_pip(spec.label, self.bundle) if self.sources else ()
            self._origins[spec.label] = self.solvers.origins(
                spec.dependencies,
                spec.indexes,
                self.bundle,
                locked,
                self.refresh,
                platform=spec.runs_on,
            )
        return self._origins[spec.label]

    def index(self, spec: Spec) -> PackageIndex:
        return self.solvers.projects.within(self.origins(spec))

    def _read(self, adoption: Adoption) -> tuple[Adoption, Manifest, list[Spec]]:
        if not self._declared or self._declared[0] != adoption:
            manifest = self.manifest_with(adoption)
            # A solver favours what comes first, and the order of a list must not matter.
            specs = [
                replace(spec, dependencies=tuple(sorted(spec.dependencies, key=_in_order)))
                for spec in manifest.specs()
            ]
            self._declared = adoption, manifest, specs
        return self._declared

    def _with_findings(self, spec: Spec, constraints: Constraints) -> Spec:
        """With what its packages ask of the stack, and the stacks that are ruled out."""
        own, adoption = constraints.of(spec.label), constraints.adoption
        spec = direct.with_direct_needs(spec, self.origins(spec))
        unheeded = {each.name for each in constraints.unheeded & {*adoption.dependencies}}
        # A freed pin is about to be replaced, so its needs may not rule out a stated TensorFlow.
        unheeded |= constraints.freed.keys() if spec.versions else set()
        demands = [*held.known_demands(spec, self.keep), *spec.demands]
        demands += (
            replace(demand, tensorflow="") if demand.package in unheeded else demand
            for demand in self._found_demands(spec, constraints)
        )
        if own.has_torch:
            demands.append(Demand("torch", torch=""))
        rulings = (*own.ruled_out, *self._python_rulings(spec, adoption, demands))
        return replace(spec, demands=tuple(demands), ruled_out=rulings)

    def _found_demands(self, spec: Spec, constraints: Constraints) -> Iterator[Demand]:
        """A package that is locked may not move the stack, and one that stays may move no pin."""
        new = {each.name for each in held.unsettled(spec, self.keep)}
        kept: Collection[str] = ()
        if any(each.name not in new for each in spec.from_indexes):
            kept = self.pins_for(held.choose([replace(spec, demands=())], False, self.keep)[0]).pip
        for demand in (each.demand for each in self.study(spec, constraints)):
            name = demand.package
            needs = tuple(text for text in demand.needs if name not in kept or text in kept)
            yield demand if name in new else Demand(name, needs=needs, torch=demand.torch)

    def _python_rulings(
        self, spec: Spec, adoption: Adoption, demands: Sequence[Demand]
    ) -> Iterator[Ruling]:
        if spec.python:
            return
        for python in values.PYTHONS:
            if python not in adoption.pythons:
                yield Ruling("", python, "runs on no Python that the project allows")
        # A stored bundle's Python comes first in any choice, so only a ruling moves it.
        target = held.held_target(spec, self.keep)
        if target and self.may_move:
            python = target.summary.python
            for demand in (d for d in demands if d.pythons and python not in d.pythons):
                yield Ruling("", python, f"has no build of {demand.package} on Python {python}")

    def study(self, spec: Spec, constraints: Constraints) -> list[Studied]:
        index = self.index(spec)
        moved = {*constraints.freed, *(each.name for each in constraints.adoption.relaxed)}
        is_short = len(spec.from_indexes) <= _MOST_OPENED

        def one(dependency: Dependency) -> Studied:
            opens = is_short or dependency.name in moved
            key = (dependency, opens, spec.label, spec.python, spec.as_of)
            if key not in self._studied:
                self._studied[key] = study(spec, dependency.requirement, index, opens_any=opens)
            return self._studied[key]

        index.prefetch(each.name for each in spec.from_indexes)
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(one, spec.from_indexes))


def _in_order(dependency: Dependency) -> tuple[str, str]:
    return dependency.name, str(dependency).lower()
