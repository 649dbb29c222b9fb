"""Find one target's pip packages: from the tested set, widening only as far as needed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from packaging.requirements import Requirement

from envgen.base.days import days_after
from envgen.base.versions import major, numbers
from envgen.base.wording import listing
from envgen.catalog.companions import companions
from envgen.catalog.stacks import TENSORFLOW
from envgen.model.lock import PipPackage
from envgen.model.plan import Plan
from envgen.solve.failures import Unsatisfiable
from envgen.solve.pip import PipRequest
from envgen.solve.requests import Pins, cpu_tensorflow, foreseen_caps, pip_request
from envgen.solve.session import Solvers
from envgen.target.values import package_name

Packages = tuple[PipPackage, ...]
# How far a date that the user gave moves at each try, in days.
_LATER = (120, 730)
# For a request whose packages have cut-offs of their own.
_NO_CUT_OFF = "2999-01-01"
_OTHER_BUILDS = ("tensorflow", "tensorflow-gpu", "tensorflow-cpu")


class PipLayer:
    """`as_of`, `glibc` and `notices` say what its solves have had to allow so far."""

    def __init__(
        self,
        plan: Plan,
        pins: Pins,
        solvers: Solvers,
        added: Sequence[str],
        patches: Sequence[str] = (),
    ) -> None:
        """With `patches` it is a quick trial, without CUDA, that may take any of them."""
        self._plan, self._pins, self._solvers, self._patches = plan, pins, solvers, patches
        self._added, self._wishes = tuple(added), plan.needs.wishes
        self.as_of, self.glibc = pins.as_of, pip_request(plan, None).glibc
        self.notices: dict[str, None] = {}
        self._last: PipRequest | None = None
        self._is_undated = False

    def start(self) -> None:
        self._solvers.start_pip(self._request(self._pins.pip, self._first_wanted))

    def solve(self, prefer: Mapping[str, str]) -> Packages:
        try:
            return self._solve(prefer)
        except Unsatisfiable:
            if not self._wishes:
                raise
        # Wishes go one by one, so that a mirror that lacks one does not cost the others.
        wishes, self._wishes = self._wishes, ()
        packages = self._solve(prefer)
        for wish in wishes if not self._patches else ():
            self._wishes += (wish,)
            try:
                packages = self._solve(prefer)
            except Unsatisfiable:
                self._wishes = self._wishes[:-1]
                self.notices[f"{wish} is left out: R's installer adds it, but it does not fit."] = (
                    None
                )
        return packages

    def again_if_cached(self, prefer: Mapping[str, str]) -> Packages | None:
        assert self._last, "it has solved"
        return self._solvers.pip_if_cached(
            replace(self._last, prefer=tuple(sorted(prefer.items())))
        )

    @property
    def _wanted(self) -> tuple[str, ...]:
        return (*self._added, *self._plan.needs.pip, *self._wishes)

    @property
    def _first_wanted(self) -> tuple[str, ...]:
        """All but the companions, where those have a date of their own."""
        dated = self._pins.companions if self._pins.companions_as_of else ()
        return tuple(text for text in self._wanted if package_name(text) not in dated)

    def _solve(self, prefer: Mapping[str, str]) -> Packages:
        ordinary = self._first(self._widening(prefer, self._first_wanted))
        if self._first_wanted == self._wanted:
            return ordinary
        versions = {package.name: package.version for package in ordinary}
        return self._first(
            self._of_their_time({**prefer, **versions}, {*versions, *self._pins.pip})
        )

    def _of_their_time(
        self, prefer: Mapping[str, str], ordinary: set[str]
    ) -> Iterator[tuple[PipRequest, str]]:
        request, then = self._request(prefer, self._wanted), self._pins.companions_as_of
        if self._is_undated or (self.as_of and then and self.as_of <= then):
            yield from self._widening(prefer, self._wanted)
            return
        keras, spec = self._plan.choice.keras, self._plan.spec
        # Keras 3 moves on by itself, and what is built on it follows it as it does TensorFlow.
        floats = (
            major(keras.version) == "3"
            and "." not in (spec.keras or "")
            and not self._pins.is_stored
        )
        exempt = (
            (ordinary | {"tf-keras"}) - self._pins.companions - ({"keras"} if floats else set())
        )
        dates = {**dict.fromkeys(sorted(exempt), self.as_of), **dict(request.dates)}
        yield replace(request, as_of=then, dates=tuple(dates.items())), ""
        # What they need may be newer than that, or have had no wheel for this Python yet.
        alone = {**dict(request.dates), **dict.fromkeys(sorted(self._pins.companions), then)}
        for wider, notice in self._widened(replace(request, dates=tuple(alone.items()))):
            yield replace(wider, as_of=wider.as_of or _NO_CUT_OFF), notice

    def _widening(
        self, prefer: Mapping[str, str], wanted: Sequence[str]
    ) -> Iterator[tuple[PipRequest, str]]:
        request = self._request(prefer, wanted)
        yield request, ""
        if self._patches:
            yield from list(self._widened(request))[1:][-1:]
            return
        tested: Packages = ()
        try:
            tested = self._solvers.pip(self._request(prefer, ()))
        except Unsatisfiable as failure:
            if failure.conflict.undated:
                self._is_undated = True
                undated = "The package index gives no upload times, so the newest packages that fit"
                yield replace(request, as_of=None), f"{undated} were taken, not the tested set."
        # Past the cut-off, move only what the added packages need.
        kept = {package.name: package.version for package in tested}
        request = replace(request, prefer=tuple(sorted({**prefer, **kept}.items())))
        *_, (widest, _) = wider = list(self._widened(request, blames_added=bool(tested)))
        yield from wider[1:]
        if self._solvers.network.has_folders:
            yield replace(widest, use_folders=True), "Folders from your pip settings were used."

    def _widened(
        self, request: PipRequest, blames_added: bool = True
    ) -> Iterator[tuple[PipRequest, str]]:
        yield request, ""
        asked = [*self._plan.needs.pip, *self._added] if blames_added else []
        who = (
            f"{listing(asked, 'or')} needs"
            if asked
            else "This index can supply this environment only with"
        )
        who = "An added package needs" if len(asked) > 5 else who
        if request.as_of and self._plan.spec.as_of:
            for day in [days_after(request.as_of, days) for days in _LATER]:
                yield (
                    replace(request, as_of=day),
                    f"{who} newer packages, so the date moved to {day}.",
                )
        if request.as_of:
            request = replace(request, as_of=None)
            than = self._plan.spec.as_of or "the tested set"
            yield request, f"{who} newer packages than {than}, so its date was lifted."
        if request.glibc != (glibc := self._plan.spec.glibc):
            yield replace(request, glibc=glibc), f"{who} packages built for glibc {glibc}."

    def _request(self, prefer: Mapping[str, str], wanted: Sequence[str]) -> PipRequest:
        plan, pins, request = self._plan, self._pins, self._stack_request
        names = set(map(package_name, wanted))
        new = [name for name in map(package_name, self._added) if name not in pins.pip]
        unstated = (
            (name, tuple(row.needs_on(name, plan.stack.minor)))
            for name, row in (companions() if plan.stack.backend == TENSORFLOW else {}).items()
            if not (pins.is_stored and name in pins.pip)
            or _meets(pins.pip, row.needs_on(name, plan.stack.minor))
        )
        cpu = cpu_tensorflow(plan)
        twin = [f"tensorflow=={cpu.version}"] if cpu and not self._patches else []
        is_own = plan.stack.backend != TENSORFLOW or twin
        allowed = (*names, (cpu or plan.stack).distribution, *["tensorflow"] * bool(is_own))
        return replace(
            request,
            requirements=(*request.requirements, *wanted),
            constraints=(*request.constraints, *foreseen_caps(plan, pins), *pins.floors, *twin),
            as_of=self.as_of,
            glibc=self.glibc,
            prefer=tuple(sorted(prefer.items())),
            excludes=tuple(n for n in _OTHER_BUILDS if wanted and n not in allowed),
            unstated=tuple(unstated) if wanted else (),
            guarded=tuple(name for name in new if name in names and name not in pins.later),
            tolerated=tuple(sorted(pins.pip.items())) if pins.is_stored else (),
            sources="none"
            if not wanted
            else "any"
            if plan.spec.python or pins.is_stored
            else "wheelless",
        )

    @cached_property
    def _stack_request(self) -> PipRequest:
        plan, request = self._plan, pip_request(self._plan, None)
        cuda = tuple(text for text in request.requirements if text.startswith("nvidia-"))
        if plan.spec.as_of:
            # CUDA follows the card. Each of the others has only the one release that fits.
            own = (plan.stack.distribution, "tf-keras", "tensorflow-metal", *self._pins.later)
            exact = (text for text in request.requirements if text.startswith(("torch=", "jax")))
            timeless = [*map(package_name, (*cuda, *exact)), *own, *request.source_only]
            request = replace(request, dates=tuple((name, None) for name in sorted({*timeless})))
        if day := self._pins.keras_as_of:
            request = replace(request, dates=(*request.dates, ("keras", day)))
        if not self._patches:
            return request
        name, patches = plan.stack.distribution, sorted(self._patches, key=numbers)
        rest = (t for t in request.requirements if t not in cuda and package_name(t) != name)
        return replace(
            request,
            requirements=(f"{name}>={patches[0]},<={plan.stack.version}", *rest),
            constraints=(*request.constraints, *cuda),
        )

    def _first(self, requests: Iterator[tuple[PipRequest, str]]) -> Packages:
        failures = []
        for request, notice in requests:
            try:
                packages = self._solvers.pip(request)
            except Unsatisfiable as failure:
                failures.append((request.as_of is not None, failure))
                if self._patches and not failure.conflict.may_be_dated:
                    break
                continue
            if notice:
                self.notices[notice] = None
                self.as_of = None if request.as_of == _NO_CUT_OFF else request.as_of
            self.glibc = max(self.glibc, request.glibc, key=lambda glibc: numbers(glibc or ""))
            self._last = request
            return packages
        # The first failure with no cut-off shows the real clash.
        raise min(failures, key=lambda each: each[0])[1]


def _meets(versions: Mapping[str, str], needs: Iterator[str]) -> bool:
    wanted = map(Requirement, needs)
    return all(
        need.name in versions and need.specifier.contains(versions[need.name], True)
        for need in wanted
    )
