"""Solve every target of a bundle, with shared packages at shared versions."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from packaging.version import Version

from envgen.catalog.packages import cuda_part
from envgen.model.conflict import Conflict
from envgen.model.lock import Lock
from envgen.solve.layers import Solved, solve_target
from envgen.solve.problem import Problem
from envgen.solve.session import Solvers

_AT_ONCE = 10
_ROUNDS = 3


def solve_targets(
    problems: Sequence[Problem], solvers: Solvers, *, align: bool = True
) -> list[Solved | Conflict]:
    solve = partial(solve_target, solvers=solvers)
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        outcomes = list(pool.map(solve, problems))
        for _ in range(_ROUNDS if align else 0):
            locks = [each.lock for each in outcomes if isinstance(each, Solved)]
            if len(locks) < len(problems):
                break
            oldest = _oldest_versions(locks)
            wanted = [_aligned(p, lock, oldest) for p, lock in zip(problems, locks, strict=True)]
            if wanted == list(problems):
                break
            problems = wanted
            outcomes = list(pool.map(solve, problems))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return outcomes


def _oldest_versions(locks: Collection[Lock]) -> dict[str, str]:
    """The oldest version of a shared package is the one that the others can most likely take."""
    oldest: dict[str, str] = {}
    for lock in locks:
        for name, version in lock.pip_versions.items():
            if not cuda_part(name):
                oldest[name] = min(version, oldest.get(name, version), key=Version)
    return oldest


def _aligned(problem: Problem, lock: Lock, oldest: Mapping[str, str]) -> Problem:
    own = {package.name: package.version for package in lock.pip_after_conda}
    shared = {name: oldest.get(name, version) for name, version in own.items()}
    return problem if shared == own else replace(problem, prefer=shared)
