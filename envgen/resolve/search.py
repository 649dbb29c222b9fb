"""The one search, for --add and --from: try, read the conflict, take the first remedy for it.

It counts tries and never looks at a clock, so the same input and index always give the same lock.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from envgen.choose import beside_torch
from envgen.model.conflict import Conflict
from envgen.model.lock import Lock
from envgen.model.plan import Plan
from envgen.project.adoption import Adoption
from envgen.report import Reporter
from envgen.resolve import loosening, repinning
from envgen.resolve.blame import blame
from envgen.resolve.constraints import Allowances, Constraints
from envgen.resolve.planner import Planner
from envgen.resolve.remedies import REMEDIES, Failure, older_patch
from envgen.solve import dates
from envgen.solve.layers import Solved, try_target
from envgen.solve.problem import Problem
from envgen.solve.team import solve_targets

_MOST_TRIES = 300


@dataclass(frozen=True)
class Found:
    plans: list[Plan]
    locks: list[Lock]
    # The project, with the pins that had to move.
    adoption: Adoption
    warnings: list[str]


def search(planner: Planner, adoption: Adoption, reporter: Reporter) -> Found:
    """Only the adoption's pins may be loosened. Without --from it is empty."""
    constraints, tried = _start(planner, adoption), []
    while True:
        tried.append(constraints)
        outcome = _try(planner, constraints, reporter)
        if isinstance(outcome, Found):
            return outcome
        if isinstance(outcome, Constraints):
            constraints = outcome
            continue
        proposed = (remedy(outcome) for remedy in REMEDIES if len(tried) < _MOST_TRIES)
        adjustment = next(
            (each for each in proposed if each and each.constraints not in tried), None
        )
        if adjustment is None:
            reporter.step("Looking for the package that does not fit")
            raise blame(outcome.problem, planner.solvers, outcome.conflict)
        reporter.step(adjustment.why)
        constraints = adjustment.constraints


def _start(planner: Planner, adoption: Adoption) -> Constraints:
    """A project seldom holds as written, so it begins with trials, on the first target."""
    constraints = Constraints(adoption)
    if not loosening.pins_of(adoption):
        return constraints
    constraints = repinning.made_possible(planner, constraints)
    label = planner.plans(constraints)[0].spec.label
    return constraints.with_target(label, Allowances("trial"))


def _try(
    planner: Planner, constraints: Constraints, reporter: Reporter
) -> Found | Failure | Constraints:
    """A trial that fits gives the constraints on which to go on."""
    on_trial = [label for label, own in constraints.targets.items() if own.stage == "trial"]
    if on_trial:
        plan = planner.plan_for(on_trial[0], constraints)
        problem = loosening.loosened(planner, plan, constraints)
        found = try_target(problem, planner.solvers)
        if isinstance(found, Conflict):
            return Failure(planner, constraints, problem, found)
        return _after_trial(planner, constraints, plan, found)
    problems = planner.problems(constraints, guards=True)
    what = problems[0].plan.stack.title if len(problems) == 1 else f"{len(problems)} targets"
    reporter.step(f"Finding the packages for {what}")
    align = planner.manifest(constraints).same_tensorflow
    solved = []
    for problem, each in zip(
        problems, solve_targets(problems, planner.solvers, align=align), strict=True
    ):
        outcome = each if isinstance(each, Conflict) else _unshared_torch(problem, each) or each
        if isinstance(outcome, Conflict):
            return Failure(planner, constraints, problem, outcome)
        solved.append(outcome)
    return _found(planner, constraints, problems, solved)


def _after_trial(
    planner: Planner, constraints: Constraints, plan: Plan, found: loosening.Versions
) -> Constraints:
    """Settle the project's pins, and take back the leeway: the full solve may need less."""
    label = plan.spec.label
    if amended := repinning.amended(planner, plan, constraints, found):
        return amended
    constraints, found = loosening.settled(planner, plan, constraints, found)
    own = constraints.of(label)
    rulings = (*own.ruled_out, *older_patch(plan, found[plan.stack.distribution]))
    final = Allowances("final", rulings, has_torch=own.has_torch)
    return repinning.with_its_python(plan, constraints).with_target(label, final)


def _unshared_torch(problem: Problem, solved: Solved) -> Conflict | None:
    spec = problem.plan.spec
    is_unforeseen = beside_torch.can_clash(spec) and not beside_torch.must_share(spec)
    has_torch = "torch" in solved.lock.pip_versions
    return Conflict("cuda", (), ("torch",)) if has_torch and is_unforeseen else None


def _found(
    planner: Planner,
    constraints: Constraints,
    problems: Sequence[Problem],
    solved: Sequence[Solved],
) -> Found:
    pairs = zip(problems, solved, strict=True)
    warnings = {text: None for pair in pairs for text in _warnings(planner, constraints, *pair)}
    plans, locks = [each.plan for each in problems], [each.lock for each in solved]
    return Found(plans, locks, constraints.adoption, list(warnings))


def _warnings(
    planner: Planner, constraints: Constraints, problem: Problem, solved: Solved
) -> Iterator[str]:
    spec = problem.plan.spec
    yield from problem.origins.notices
    yield from constraints.of(spec.label).notices.values()
    yield from solved.notices
    projects = {name: planner.index(spec).get(name) for name in dates.wanted(problem.plan)}
    yield from dates.surprises(problem, solved.lock, projects)
