"""Find one target's pip packages: the ordinary ones first, then the companions, of their time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.requirements import Requirement

from envgen.base.versions import numbers
from envgen.catalog.companions import companions
from envgen.catalog.packages import USUAL_BUILDS
from envgen.catalog.stacks import TENSORFLOW
from envgen.model.lock import PipPackage
from envgen.solve.dates import with_companions
from envgen.solve.failures import Unsatisfiable
from envgen.solve.numpybreak import built_for_numpy_1
from envgen.solve.pip import PipRequest
from envgen.solve.problem import Problem
from envgen.solve.requests import cpu_tensorflow, foreseen_caps, is_met, name_in, pip_request
from envgen.solve.session import Solvers
from envgen.target.dependency import FromIndex

Packages = tuple[PipPackage, ...]


class PipLayer:
    def __init__(self, problem: Problem, solvers: Solvers, patches: Sequence[str] = ()) -> None:
        """With `patches` it is a quick trial, without CUDA or wishes, that may take any of them."""
        self._problem, self._solvers, self._patches = problem, solvers, patches
        plan, pins, dates = problem.plan, problem.pins, problem.dates
        asked = (*plan.spec.dependencies, *plan.spec.brought)
        self._added = [str(each) for each in asked if isinstance(each.source, FromIndex)]
        wishes = () if patches else plan.needs.wishes
        unwanted = pins.withheld | problem.leeway.without_wishes
        envgens = [text for text in (*plan.needs.pip, *wishes) if text not in unwanted]
        self._wanted = [*self._added, *envgens, *_direct(problem)]
        # A local or git package may need a companion, so it waits for them.
        waiting = {*dates.companions, *map(name_in, _direct(problem))}
        is_one_step = not dates.companions_as_of
        self._ordinary = [t for t in self._wanted if is_one_step or name_in(t) not in waiting]
        kept = {name: v for name, v in pins.pip.items() if name not in dates.companions}
        self.prefer = {**kept, **problem.prefer}
        self._last: PipRequest | None = None

    def start(self) -> None:
        if not self._problem.dates.tested:
            self._solvers.start_pip(self._request(self.prefer, self._ordinary))

    def solve(self, prefer: Mapping[str, str]) -> Packages:
        prefer = {**self._tested(prefer), **prefer}
        request = self._request(prefer, self._ordinary)
        if self._ordinary != self._wanted:
            versions = {package.name: package.version for package in self._solvers.pip(request)}
            as_of, dates = with_companions(self._problem, versions)
            request = self._request({**prefer, **versions}, self._wanted)
            request = replace(request, as_of=as_of, dates=tuple(dates.items()))
        return self._on_one_numpy(request)

    def again_if_cached(self, prefer: Mapping[str, str]) -> Packages | None:
        assert self._last, "it has solved"
        again = replace(self._last, prefer=tuple(sorted(prefer.items())))
        return self._solvers.pip_if_cached(again)

    def _tested(self, prefer: Mapping[str, str]) -> dict[str, str]:
        """The stack's own versions, so that past the cut-off only what is needed moves."""
        day = self._problem.dates.tested
        with suppress(Unsatisfiable):
            if day and not self._patches:
                bare = replace(self._request(prefer, ()), as_of=day)
                return {package.name: package.version for package in self._solvers.pip(bare)}
        return {}

    def _on_one_numpy(self, request: PipRequest) -> Packages:
        """Packages built for NumPy 1 get it. Where it cannot be had, they must be later builds."""
        self._last, packages = request, self._solvers.pip(request)
        projects = self._solvers.projects.within(self._problem.origins)
        old = built_for_numpy_1(self._problem, packages, projects)
        if not old:
            return packages
        with suppress(Unsatisfiable):
            self._last = replace(request, constraints=(*request.constraints, "numpy<2"))
            return self._solvers.pip(self._last)
        floors = (f"{name}>{last}" for name, last in old.items())
        self._last = replace(request, constraints=(*request.constraints, *floors))
        try:
            return self._solvers.pip(self._last)
        except Unsatisfiable as failure:
            names = [name for name in old if name in failure.conflict.involves] or list(old)
            detail = (
                f"{n} {old[n]} and earlier need NumPy 1, and this set needs 2." for n in names
            )
            involves = (*names, "numpy")
            conflict = replace(failure.conflict, detail=tuple(detail), involves=involves)
            raise Unsatisfiable(replace(conflict, kind="versions")) from failure

    def _request(self, prefer: Mapping[str, str], wanted: Sequence[str]) -> PipRequest:
        problem, request = self._problem, self._stack_request()
        plan, pins, dates = problem.plan, problem.pins, problem.dates
        names = set(map(name_in, wanted))
        cpu = cpu_tensorflow(plan)
        twin = [f"tensorflow=={cpu.version}"] if cpu and not self._patches else []
        allowed = {*names, (cpu or plan.stack).distribution}
        if twin or plan.stack.backend != TENSORFLOW:
            allowed.add("tensorflow")
        limits = (*foreseen_caps(plan, pins), *dates.limits, *twin, *map(str, problem.limits))
        request = replace(
            request,
            requirements=(*request.requirements, *wanted),
            constraints=(*request.constraints, *limits),
            prefer=tuple(sorted(prefer.items())),
            tolerated=tuple(sorted(pins.pip.items())) if pins.is_stored else (),
        )
        if not wanted:
            # On an early date, small packages that TensorFlow needs had no wheels yet.
            return replace(request, sources="wheelless") if plan.spec.as_of else request
        new = (n for n in map(name_in, self._added) if n not in pins.pip and n not in dates.later)
        return replace(
            request,
            excludes=(*request.excludes, *(name for name in USUAL_BUILDS if name not in allowed)),
            unstated=tuple(_unstated(problem)),
            guarded=tuple(name for name in new if name in names),
            # With Python left open, one that has wheels is better than compiling.
            sources="any" if plan.spec.python or pins.is_stored else "wheelless",
        )

    def _stack_request(self) -> PipRequest:
        problem, plan = self._problem, self._problem.plan
        request = pip_request(plan, problem.dates.pip)
        request = replace(
            request,
            requirements=tuple(t for t in request.requirements if t not in problem.pins.withheld),
            dates=tuple(problem.dates.own.items()),
            glibc=plan.spec.glibc if problem.leeway.own_glibc else request.glibc,
            origins=problem.origins,
        )
        if not self._patches:
            return request
        name, oldest = plan.stack.distribution, min(self._patches, key=numbers)
        cuda = tuple(text for text in request.requirements if text.startswith("nvidia-"))
        rest = (t for t in request.requirements if t not in cuda and name_in(t) != name)
        return replace(
            request,
            requirements=(f"{name}>={oldest},<={plan.stack.version}", *rest),
            constraints=(*request.constraints, *cuda),
        )


def _direct(problem: Problem) -> list[str]:
    """The local and git packages, by the names that their own files give."""
    asked = {each.source for each in problem.plan.spec.dependencies if each.is_direct}
    return [str(each.requirement) for each in problem.origins.dependencies if each.source in asked]


def _unstated(problem: Problem) -> Iterator[tuple[str, tuple[str, ...]]]:
    """What each row says that its package needs. A stored lock is not made to catch up."""
    plan, pins = problem.plan, problem.pins
    for name, row in companions().items() if plan.stack.backend == TENSORFLOW else ():
        needs = tuple(row.needs_on(name, plan.stack.minor))
        if not (pins.is_stored and name in pins.pip) or _are_met(needs, pins.pip):
            yield name, needs


def _are_met(needs: Iterable[str], versions: Mapping[str, str]) -> bool:
    return all(is_met(Requirement(text), versions) for text in needs)
