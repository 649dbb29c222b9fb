"""From targets to locks: choose, solve, and choose again where the added packages do not fit."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from packaging.utils import canonicalize_name

from envgen.base.versions import major
from envgen.base.wording import listing
from envgen.bundle.record import Record
from envgen.catalog.companions import Demand
from envgen.catalog.load import load_catalog
from envgen.catalog.packages import package_facts
from envgen.choose import beside_torch
from envgen.errors import NoFitError
from envgen.model.conflict import Conflict
from envgen.model.lock import Lock
from envgen.model.plan import Plan
from envgen.report import Reporter
from envgen.resolve import held as planning
from envgen.resolve.blame import blame
from envgen.resolve.dating import dated, surprises
from envgen.solve.layers import Solved, try_target
from envgen.solve.piplayer import Packages
from envgen.solve.requests import Pins, stack_requirements
from envgen.solve.session import Solvers
from envgen.solve.study import study
from envgen.solve.team import solve_targets
from envgen.target.manifest import Manifest
from envgen.target.spec import Ruling, Spec
from envgen.target.values import package_name

# Then the search gives up, which leaves time to find the package to blame.
_SEARCH_SECONDS = 75


@dataclass
class Resolver:
    manifest: Manifest
    # The record whose stacks stay, and how each plan gets the versions that it keeps.
    keep: Record | None
    pins_for: Callable[[Plan], Pins]
    solvers: Solvers
    reporter: Reporter
    any_patch: bool = False
    _built_on_it: set[str] = field(default_factory=set)

    def resolve(self) -> tuple[list[Plan], list[Lock]]:
        specs = [self._studied(spec) for spec in self.manifest.specs()]
        plans = self._choose(specs)
        outcomes = self._solve(plans)
        if (knowing := list(map(_with_found_torch, specs, outcomes))) != specs:
            specs = knowing
            plans = self._choose(specs)
            outcomes = self._solve(plans)
        if failed := _first_failure(plans, outcomes):
            plans, outcomes = self._search(specs, *failed)
        solved = [each for each in outcomes if isinstance(each, Solved)]
        notices = [notice for each in solved for notice in each.notices]
        for plan, each in zip(plans, solved, strict=True):
            projects = self.solvers.projects
            notices += surprises(plan, self._pins(plan), each.lock, self._built_on_it, projects)
        for notice in dict.fromkeys(notices):
            self.reporter.warning(notice)
        return plans, [each.lock for each in solved]

    def _studied(self, spec: Spec) -> Spec:
        """With what the added packages themselves say."""
        new = {canonicalize_name(each.name) for each in planning.unsettled(spec, self.keep)}
        is_any_locked = len(new) < len(spec.requirements)
        kept = (
            self.pins_for(planning.choose([spec], False, self.keep)[0]).pip if is_any_locked else {}
        )
        demands = []
        for each in study(spec, spec.requirements, self.solvers.projects):
            demand, name = each.demand, each.demand.package
            if each.is_companion:
                self._built_on_it.add(name)
            # One that is locked may not move the stack, and one that stays put may move no pin.
            needs = tuple(text for text in demand.needs if name not in kept or text in kept)
            demands.append(demand if name in new else Demand(name, needs=needs, torch=demand.torch))
        spec = planning.with_known_demands(spec, self.keep)
        return replace(spec, demands=(*spec.demands, *demands))

    def _choose(self, specs: Sequence[Spec], *, guards: bool = True) -> list[Plan]:
        return planning.choose(
            specs, self.manifest.same_tensorflow, self.keep, any_patch=self.any_patch, guards=guards
        )

    def _pins(self, plan: Plan) -> Pins:
        return dated(plan, self.pins_for(plan), self._built_on_it, self.solvers.projects)

    def _solve(self, plans: Sequence[Plan]) -> list[Solved | Conflict]:
        what = plans[0].stack.title if len(plans) == 1 else f"{len(plans)} targets"
        self.reporter.step(f"Finding the packages for {what}")
        pins = [self._pins(plan) for plan in plans]
        return solve_targets(plans, pins, self.solvers, align=self.manifest.same_tensorflow)

    def _search(
        self, specs: list[Spec], first: Plan, first_conflict: Conflict
    ) -> tuple[list[Plan], list[Solved | Conflict]]:
        deadline = time.monotonic() + _SEARCH_SECONDS
        plan, ruling = first, None
        if could_another_stack_help(first, first_conflict, self._built_on_it):
            # Only a trial can tell that an older patch would do.
            ruling = _ruling_after(first, self._trial(first)) or ruling_for(first, first_conflict)
        while ruling and time.monotonic() < deadline:
            specs = [
                replace(s, ruled_out=(*s.ruled_out, ruling)) if s.label == plan.spec.label else s
                for s in specs
            ]
            try:
                plans = self._choose(specs, guards=False)
            except NoFitError:
                break
            plan = next(each for each in plans if each.spec.label == plan.spec.label)
            if is_too_far_back(plan, first):
                break
            self.reporter.step(f"Trying {plan.stack.title} on Python {plan.choice.python}")
            found = self._trial(plan)
            if first.stack.torch and not plan.stack.torch and _is_about_torch(found, plan):
                break  # No pair fits, and no older TensorFlow will like that torch better.
            if ruling := _ruling_after(plan, found):
                continue
            outcomes = self._solve(self._choose(specs))
            if not (failed := _first_failure(plans, outcomes)):
                return plans, outcomes
            plan = failed[0]
            ruling = (
                ruling_for(*failed)
                if could_another_stack_help(*failed, self._built_on_it)
                else None
            )
        self.reporter.step("Looking for the package that does not fit")
        raise blame(first, self._pins(first), self.solvers, first_conflict)

    def _trial(self, plan: Plan) -> Packages | Conflict:
        return try_target(plan, self._pins(plan), self.solvers, plan.spec.added, patches_of(plan))


def _is_about_torch(found: Packages | Conflict, plan: Plan) -> bool:
    if not isinstance(found, Conflict) or found.kind == "python":
        return False
    return "torch" in found.involves and plan.stack.distribution not in found.involves


def _ruling_after(plan: Plan, found: Packages | Conflict) -> Ruling | None:
    if isinstance(found, Conflict):
        return ruling_for(plan, found)
    version = next(p.version for p in found if p.name == plan.stack.distribution)
    if version == plan.stack.version:
        return None
    reason = f"does not fit {_suspects(plan, ())}"
    return Ruling(f"=={plan.stack.minor}.*,>{version}", None, reason)


def _with_found_torch(spec: Spec, outcome: Solved | Conflict) -> Spec:
    """Only a solve shows a torch that a package's own dependencies need."""
    names = outcome.involves if isinstance(outcome, Conflict) else outcome.lock.pip_versions
    if "torch" not in names or not beside_torch.can_clash(spec) or beside_torch.must_share(spec):
        return spec
    return replace(spec, demands=(*spec.demands, Demand("torch", torch="")))


def ruling_for(plan: Plan, conflict: Conflict) -> Ruling:
    if plan.stack.torch and "torch" in conflict.involves and conflict.kind != "python":
        reason = f"goes with a torch that does not fit {_suspects(plan, conflict.involves)}"
        return Ruling("", None, reason, plan.stack.torch.version)
    python = plan.choice.python if conflict.kind == "python" else None
    reason = f"does not fit {_suspects(plan, conflict.involves)}"
    return Ruling(
        f"=={plan.stack.minor}.*", python, reason + (f" on Python {python}" if python else "")
    )


def could_another_stack_help(plan: Plan, conflict: Conflict, built_on_it: Collection[str]) -> bool:
    if conflict.in_conda or conflict.kind in ("missing", "second-build"):
        return False
    # These have options of their own.
    if {*package_facts().tensorflows, "keras"} & set(map(package_name, plan.spec.add_pip)):
        return False
    if conflict.kind == "python":
        return bool(plan.spec.add_pip or plan.spec.as_of)
    # An older TensorFlow takes older companions, which need other things.
    if any(package_name(text) in built_on_it for text in plan.spec.add_pip):
        return True
    own = set(map(package_name, stack_requirements(plan))) & set(conflict.involves)
    return bool(plan.spec.add_pip and own) and conflict.kind != "cuda"


def is_too_far_back(plan: Plan, first: Plan) -> bool:
    """No search ends at TensorFlow 1, or at a CUDA to install by hand, unless it began there."""
    by_hand = plan.stack.cuda_from == "system" != first.stack.cuda_from
    return by_hand or major(plan.stack.minor) != major(first.stack.minor)


def _suspects(plan: Plan, involves: Sequence[str]) -> str:
    added = plan.spec.add_pip
    named = [text for text in added if package_name(text) in involves] or added
    return listing(named) if 0 < len(named) < 4 else "the packages"


def patches_of(plan: Plan) -> list[str]:
    """Those of the plan's minor that its target allows."""
    wanted, stack = plan.spec.versions, plan.stack
    same = (s for s in load_catalog().on(stack.runs_on, stack.line) if s.minor == stack.minor)
    return [
        s.version
        for s in same
        if plan.choice.python in s.pythons and (not wanted or s.version in wanted)
    ]


def _first_failure(
    plans: Sequence[Plan], outcomes: Sequence[Solved | Conflict]
) -> tuple[Plan, Conflict] | None:
    pairs = zip(plans, outcomes, strict=True)
    return next(((plan, each) for plan, each in pairs if isinstance(each, Conflict)), None)
