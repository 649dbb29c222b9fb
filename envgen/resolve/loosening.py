"""Loosen as few of a project's pins as will let it solve, each by as little as will do.

A pin in a conflict is first lifted altogether. Once the set solves, those that can hold are put
back, and each of the others is brought as near to its own version as will fit.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.base.wording import listing
from envgen.index.releases import Project
from envgen.model.conflict import Conflict
from envgen.model.plan import Plan
from envgen.project.adoption import Adoption
from envgen.resolve.constraints import Adjustment, Constraints
from envgen.resolve.planner import Planner
from envgen.solve.dates import first_day
from envgen.solve.layers import try_target
from envgen.solve.problem import Problem
from envgen.target.dependency import Dependency, FromIndex
from envgen.target.spec import Spec

Versions = Mapping[str, str]
# After this many tries at putting pins back or nearer, a set that solves is good enough.
_MOST_POLISHING = 60


def pins_of(adoption: Adoption) -> list[Dependency]:
    """What may be loosened: a local or git package is never exchanged for an index's."""
    return [each for each in adoption.dependencies if isinstance(each.source, FromIndex)]


def pins_on(spec: Spec, adoption: Adoption) -> list[Dependency]:
    """Those that apply to one target, by name."""
    applying = set(map(str, spec.from_indexes))
    return sorted(
        (d for d in pins_of(adoption) if str(d) in applying), key=lambda d: (d.name, str(d))
    )


def held_suspects(constraints: Constraints, conflict: Conflict) -> list[str]:
    """The packages in a conflict whose versions the project limits, and that are not yet freed."""
    limited = (*pins_of(constraints.adoption), *constraints.adoption.limits)
    names = {each.name for each in limited if each.specifier} - constraints.freed.keys()
    return sorted(names & {*conflict.involves})


def stated_version(specifier: str) -> Version | None:
    """The lowest version that it names."""
    clauses = (c for c in SpecifierSet(specifier) if c.operator not in ("!=", "==="))
    return min((Version(c.version.removesuffix(".*")) for c in clauses), default=None)


def loosened(planner: Planner, plan: Plan, constraints: Constraints) -> Problem:
    """The problem of a trial, with the freed pins lifted."""
    return _Trials(planner, plan, constraints).problem(constraints.freed)


def after(
    planner: Planner, plan: Plan, constraints: Constraints, conflict: Conflict
) -> Adjustment | None:
    """Free the pins in a conflict. Where none is left to free, leave one package out."""
    trials, adoption = _Trials(planner, plan, constraints), constraints.adoption
    names = trials.names
    if not names and not adoption.limits:
        return None
    held = held_suspects(constraints, conflict)
    suspects = [name for name in names if name in conflict.involves]
    if not held and not suspects:
        suspects = trials.first_to_fail()
        held = held_suspects(constraints, replace(conflict, involves=tuple(suspects)))
    if held:
        freed = {**constraints.freed, **dict.fromkeys(held, conflict)}
        changed = replace(constraints, adoption=listing_limits(adoption, held), freed=freed)
        return Adjustment(changed, f"Trying other versions of {listing(held)}")
    if not suspects:
        return None
    name, conflict = trials.least_missed(suspects, conflict)
    for each in trials.pins(name):
        adoption = adoption.changing(each, None, trials.why_left_out(name, conflict))
    freed = {other: cause for other, cause in constraints.freed.items() if other != name}
    return Adjustment(
        replace(constraints, adoption=adoption, freed=freed), f"Trying without {name}"
    )


def listing_limits(adoption: Adoption, names: Collection[str]) -> Adoption:
    """A constraint that matters goes under `add:`, where it is kept, or loosened like any pin."""
    taken = sorted((each for each in adoption.limits if each.name in names), key=str)
    limits = tuple(each for each in adoption.limits if each not in taken)
    return replace(adoption, dependencies=(*adoption.dependencies, *taken), limits=limits)


def settled(
    planner: Planner, plan: Plan, constraints: Constraints, found: Versions
) -> tuple[Constraints, Versions]:
    """After a trial that fits: pin each freed package anew. Also gives the set's versions."""
    trials = _Trials(planner, plan, constraints)
    freed, found = trials.restored(constraints.freed, found)
    found = trials.nearest(freed, found)
    adoption = listing_limits(constraints.adoption, found)
    for name, conflict in trials.broken(freed, found).items():
        why = trials.why_moved(name, conflict)
        for each in trials.pins(name):
            if not SpecifierSet(each.specifier).contains(found[name], True):
                adoption = adoption.changing(each, replace(each, specifier=f"=={found[name]}"), why)
    return replace(constraints, adoption=adoption, freed={}), found


@dataclass
class _Trials:
    """Trials of one plan, with some of the project's pins lifted."""

    planner: Planner
    plan: Plan
    constraints: Constraints
    count: int = 0
    # By package: what ruled out the release just short of the one that it moved to.
    obstacles: dict[str, Conflict] = field(default_factory=dict)
    # Those for which the tries ran out, so that a nearer release may fit.
    unfinished: set[str] = field(default_factory=set)

    @cached_property
    def names(self) -> list[str]:
        """Oldest pin first: of two that clash, a solver keeps the first."""
        pins = self._pins
        projects = {each.name: self._project(each.name) for each in pins}
        days = sorted((first_day(each.requirement, projects), each.name) for each in pins)
        return list(dict.fromkeys(name for _, name in days))

    def pins(self, name: str) -> list[Dependency]:
        return [each for each in self._pins if each.name == name]

    @cached_property
    def _pins(self) -> list[Dependency]:
        return pins_on(self.plan.spec, self.constraints.adoption)

    def problem(
        self,
        freed: Collection[str],
        prefer: Versions | None = None,
        only: Sequence[str] | None = None,
        limits: Mapping[str, str] | None = None,
    ) -> Problem:
        """`only` keeps just those of the project's packages, and `limits` bound freed ones."""
        spec, names = self.plan.spec, self.names
        theirs = set(map(str, self._pins))
        fixed = [each for each in spec.dependencies if str(each) not in theirs]
        lifted = [
            replace(each, specifier=(limits or {}).get(name, "")) if name in freed else each
            for name in (names if only is None else only)
            for each in self.pins(name)
        ]
        plan = replace(self.plan, spec=replace(spec, dependencies=(*fixed, *lifted)))
        own = {name: str(held[-1]) for name in freed if (held := self._held(name))}
        problem = self.planner.problem(plan, self.constraints)
        return replace(problem, prefer={**own, **(prefer or {})})

    def _try(self, problem: Problem) -> Versions | Conflict:
        self.count += 1
        return try_target(problem, self.planner.solvers)

    def _fails(self, names: Sequence[str]) -> Conflict | None:
        found = self._try(self.problem(self.constraints.freed, only=names))
        return found if isinstance(found, Conflict) else None

    def first_to_fail(self) -> list[str]:
        """For a conflict that names none of them. Empty if it is not the project's fault."""
        names = self.names
        if self._fails([]) or not self._fails(names):
            return []
        fits, fails = 0, len(names)
        while fails - fits > 1:
            middle = (fits + fails) // 2
            fits, fails = (fits, middle) if self._fails(names[:middle]) else (middle, fails)
        return [names[fails - 1]]

    def least_missed(self, suspects: Sequence[str], conflict: Conflict) -> tuple[str, Conflict]:
        """One that fails even alone, or else the newest; and the conflict that is its own."""
        for name in reversed(suspects) if len(suspects) > 1 else ():
            if alone := self._fails([name]):
                return name, alone
        return suspects[-1], conflict

    def restored(
        self, freed: Mapping[str, Conflict], found: Versions
    ) -> tuple[dict[str, Conflict], Versions]:
        """Put back each pin that was freed for a conflict which another's move has since ended."""
        others = {*self.names, *(each.name for each in self.constraints.adoption.relaxed)}
        freed = self.broken(freed, found)
        for name in [n for n in self.names if n in freed]:
            if name not in freed or not others & {*freed[name].involves} - {name}:
                continue
            if self.count >= _MOST_POLISHING:
                break
            rest = {other: cause for other, cause in freed.items() if other != name}
            prefer = {other: version for other, version in found.items() if other not in freed}
            if isinstance(again := self._try(self.problem(rest, prefer)), Conflict):
                freed[name] = again
            else:
                freed, found = self.broken(rest, again), again
        return freed, found

    def nearest(self, freed: Collection[str], found: Versions) -> Versions:
        """A solver takes the newest that fits, so search downwards for each that moved up."""
        nearest = {
            n: str(between[0]) for n in sorted(freed) if (between := self._between(n, found))
        }
        # Most need only the next release, and one solve can try that for all.
        again = self._try(self.problem(freed, {**found, **nearest})) if nearest else found
        found = found if isinstance(again, Conflict) else again
        for name in nearest:
            rest = self._between(name, found)
            while rest and self.count < _MOST_POLISHING:
                middle = rest[len(rest) // 2]
                limits = {other: self._no_further(other, found) for other in freed}
                limits[name] = f">={rest[0]},<={middle}"
                again = self._try(self.problem(freed, found, limits=limits))
                if isinstance(again, Conflict):
                    self.obstacles[name] = again
                    rest = [version for version in rest if version > middle]
                else:
                    found, rest = again, [v for v in rest if v < Version(again[name])]
            if rest:
                self.unfinished.add(name)
        return found

    def _no_further(self, name: str, found: Versions) -> str:
        """A mere preference would not do: a solver passes over a release that has no wheel."""
        if name not in found:
            return ""
        between = self._between(name, found)
        return f">={between[0]},<={found[name]}" if between else f"=={found[name]}"

    def broken(self, freed: Mapping[str, Conflict], found: Versions) -> dict[str, Conflict]:
        """Those of the freed pins that this set does not meet."""
        return {
            n: cause for n, cause in freed.items() if n in found and not self._holds(n, found[n])
        }

    def _holds(self, name: str, version: str | Version) -> bool:
        return all(SpecifierSet(each.specifier).contains(version, True) for each in self.pins(name))

    def _held(self, name: str) -> list[Version]:
        return [version for version in self._offered(name) if self._holds(name, version)]

    def _between(self, name: str, found: Versions) -> list[Version]:
        """The releases above its pin and below the one that was found."""
        stated = (stated_version(each.specifier) for each in self.pins(name))
        top = max(self._held(name) or filter(None, stated), default=None)
        return [v for v in self._offered(name) if top and top < v < Version(found.get(name, "0"))]

    def _offered(self, name: str) -> list[Version]:
        """The releases that could be installed, oldest first."""
        system, python = self.plan.spec.runs_on, self.plan.choice.python
        releases = self._project(name).matching(SpecifierSet())[::-1]
        return [r.version for r in releases if r.wheels(system, python) or not r.wheels(system)]

    def _project(self, name: str) -> Project:
        return self.planner.index(self.plan.spec).get(name)

    def why_moved(self, name: str, conflict: Conflict) -> str:
        conflict = self.obstacles.get(name, conflict)
        subject = "it" if name in self.unfinished else "it is the nearest that"
        if conflict.kind == "cuda":
            return f"{subject} brings no second CUDA or cuDNN"
        return f"{subject} {self._fits(name, conflict)}"

    def why_left_out(self, name: str, conflict: Conflict) -> str:
        if conflict.kind == "cuda":
            return "it would bring a second CUDA or cuDNN"
        if not self._offered(name):
            return f"it has no build for Python {self.plan.choice.python} on this system"
        return f"no release of it {self._fits(name, conflict)}"

    def _fits(self, name: str, conflict: Conflict) -> str:
        """A proof goes through every release, so it may name Python where that is not the cause."""
        stack, python = self.plan.stack, f"Python {self.plan.choice.python}"
        others = [n for n in conflict.involves if n not in (name, stack.distribution)][:4]
        others = [stack.title, *others] if stack.distribution in conflict.involves else others
        if conflict.kind == "versions" and conflict.mentions == (name,) and not conflict.unbuilt:
            # It clashes with no package, so with a limit that envgen itself sets for this stack.
            return f"fits {stack.title} on {python}"
        if not others:
            return f"installs on {python}"
        return f"fits {listing(others)}" + (f" on {python}" if conflict.kind == "python" else "")
