"""Lock plans that are not open to another choice."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from envgen.base.network import read_network
from envgen.bundle.render import render_bundle as render
from envgen.model.lock import Lock
from envgen.model.plan import Plan
from envgen.project.adoption import Adoption
from envgen.report import Reporter
from envgen.resolve.constraints import Constraints
from envgen.resolve.planner import Planner
from envgen.resolve.search import search
from envgen.solve.problem import Pins
from envgen.solve.session import Solvers
from envgen.target.manifest import Manifest

__all__ = ["render", "solve"]


def solve(
    plans: Sequence[Plan],
    pins: Sequence[Pins],
    same_tensorflow: bool,
    reporter: Reporter,
    *,
    offline: bool,
) -> list[Lock]:
    class Fixed(Planner):
        def manifest(self, constraints: Constraints) -> Manifest:
            return Manifest(same_tensorflow=same_tensorflow)

        def plans(self, constraints: Constraints, *, guards: bool = False) -> list[Plan]:
            return list(plans)

    with closing(Solvers(read_network(offline=offline), len(plans))) as solvers:
        planner = Fixed(lambda _: Manifest(), solvers, Path(), None, lambda p: pins[plans.index(p)])
        return search(planner, Adoption(), reporter).locks
