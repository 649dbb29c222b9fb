"""From given plans to locks, and from locks to files."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing

from envgen.base.network import read_network
from envgen.bundle.record import Record
from envgen.model.conflict import Conflict
from envgen.model.lock import Lock
from envgen.model.plan import Plan
from envgen.report import Reporter
from envgen.resolve.blame import blame
from envgen.solve.requests import Pins
from envgen.solve.session import Solvers
from envgen.solve.team import solve_targets


def solve(
    plans: Sequence[Plan],
    pins: Sequence[Pins],
    same_tensorflow: bool,
    reporter: Reporter,
    *,
    offline: bool,
) -> list[Lock]:
    """For plans that are not open to another choice."""
    locks = []
    with closing(Solvers(read_network(offline=offline), len(plans))) as solvers:
        outcomes = solve_targets(plans, pins, solvers, align=same_tensorflow)
        for plan, pin, outcome in zip(plans, pins, outcomes, strict=True):
            if isinstance(outcome, Conflict):
                raise blame(plan, pin, solvers, outcome)
            for notice in outcome.notices:
                reporter.warning(notice)
            locks.append(outcome.lock)
    return locks


def render(
    plans: Sequence[Plan], locks: Sequence[Lock], same_tensorflow: bool
) -> tuple[dict[str, bytes], Record]:
    from envgen.bundle.render import render_bundle

    return render_bundle(plans, locks, same_tensorflow)
