"""Make an adopted project's packages solve, with the least change to what it wrote."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.base.wording import listing
from envgen.bundle.record import Record
from envgen.catalog.companions import Demand
from envgen.catalog.stacks import TENSORFLOW
from envgen.choose import packages
from envgen.errors import NoFitError
from envgen.index.releases import Project
from envgen.model.conflict import Conflict
from envgen.model.plan import Plan
from envgen.project.adoption import Adoption, Note, Wanted
from envgen.report import Reporter
from envgen.resolve import held as planning
from envgen.resolve.adopting import TargetLayers
from envgen.resolve.dating import dated, pins_for
from envgen.resolve.loosening import Loosening, Versions, repinned
from envgen.resolve.projectdates import date_of, day_of
from envgen.resolve.repinning import ready_made, real_version, wider
from envgen.resolve.search import (
    could_another_stack_help,
    is_too_far_back,
    patches_of,
    ruling_for,
)
from envgen.resolve.sourcing import sourced
from envgen.solve.failures import Unsatisfiable
from envgen.solve.layers import try_target
from envgen.solve.requests import conda_request
from envgen.solve.session import Solvers
from envgen.solve.study import study
from envgen.target import values
from envgen.target.dependency import parse_dependency
from envgen.target.spec import Ruling, Spec

# For trying other stacks, and then for polishing a set that solves.
_SEARCH_SECONDS, _POLISH_SECONDS = 40, 30


def fit_project(
    adoption: Adoption,
    setting: TargetLayers,
    keep: Record | None,
    solvers: Solvers,
    reporter: Reporter,
) -> Adoption:
    if not adoption.wanted:
        return adoption
    reporter.step("Looking up the project's packages")
    adoption = sourced(adoption, setting.spec(adoption.keys), solvers)
    fitted, solves = _Fitter(adoption, setting, keep, solvers, reporter).fit(may_date=True)
    if fitted.keys.as_of and not solves:
        fitted, _ = _Fitter(adoption, setting, keep, solvers, reporter).fit(may_date=False)
    elif fitted.keys.as_of:
        reporter.notice(
            f"The project's pins date it, so other packages are taken as of {fitted.keys.as_of}. "
            "--as-of gives another date."
        )
    return fitted


class _Fitter:
    def __init__(
        self,
        adoption: Adoption,
        setting: TargetLayers,
        keep: Record | None,
        solvers: Solvers,
        reporter: Reporter,
    ) -> None:
        self._adoption, self._setting, self._keep = adoption, setting, keep
        self._solvers, self._reporter = solvers, reporter
        self._demands: list[Demand] = []
        self._built_on_it: set[str] = set()

    def fit(self, *, may_date: bool) -> tuple[Adoption, bool]:
        """Also whether it solves. What does not is no fault of the project's."""
        for wanted in self._in_pip():
            if now := real_version(wanted, self._solvers.projects):
                self._change(wanted, now, "no package index has that version")
        if may_date:
            self._date()
        self._study()
        self._fit_conda(self._plan())
        plan, found = self._as_written()
        written = self._adoption.wanted
        for wanted in self._in_pip():
            if now := ready_made(wanted, plan, self._solvers.projects):
                why = f"it has no ready-made build for Python {plan.choice.python} on this system"
                self._change(wanted, now, why)
        for wanted in written:
            # Two solvers may not agree on it.
            if wanted.from_pip and not isinstance(found, Conflict) and wanted.pip_name in found:
                self._take_from_pip(wanted)
        if isinstance(found, Conflict) or self._adoption.wanted != written:
            self._set(python=plan.choice.python)
            plan = self._plan(plan.spec.ruled_out)
            found = self._loosen(plan)
        if not isinstance(found, Conflict):
            self._hold_to(plan, found[plan.stack.distribution])
        self._fit_conda(plan)
        return self._adoption, not isinstance(found, Conflict)

    def _in_pip(self) -> list[Wanted]:
        spec = self._setting.spec(self._adoption.keys)
        in_pip = (each for each in self._adoption.wanted if not each.in_conda)
        return [
            w for w in in_pip if values.may_apply(Requirement(w.text), spec.runs_on, spec.python)
        ]

    def _date(self) -> None:
        spec = self._spec()
        held = planning.held_target(spec, self._keep)
        # An existing bundle is amended, and not rebuilt, unless the project moves its TensorFlow.
        if spec.as_of or (held and (not spec.versions or held.summary.version in spec.versions)):
            return
        if day := date_of(self._plan(), self._adoption.built, self._solvers.projects):
            self._adoption = self._adoption.with_keys(**{"as-of": day})

    def _study(self) -> None:
        """Take in what each package asks of the stack. One that asks the impossible gives way."""
        spec = self._spec()
        studied = study(spec, spec.requirements, self._solvers.projects)
        self._built_on_it = {each.demand.package for each in studied if each.is_companion}
        demands = [*packages.known_demands(spec), *(each.demand for each in studied)]
        own = {each.name: each for each in self._in_pip()}
        self._demands = [d for d in demands if d.package not in own or not d.tensorflow]
        self._plan()
        for demand in (d for d in demands if d not in self._demands):
            self._demands.append(demand)
            try:
                self._plan()
            except NoFitError:
                self._demands.pop()
                if demand in packages.known_demands(spec):
                    self._change(own[demand.package], None, f"it {demand.why}")

    def _as_written(self) -> tuple[Plan, Versions | Conflict]:
        """The best stack on which nothing has to move, or else the best stack."""
        deadline, first = time.monotonic() + _SEARCH_SECONDS, None
        plan = self._plan()
        while True:
            self._reporter.step(f"Trying {plan.stack.title} on Python {plan.choice.python}")
            found = self._attempt(plan, plan.spec.add_pip, {})
            if not isinstance(found, Conflict):
                return plan, found
            first = first or (plan, found)
            if time.monotonic() > deadline or not could_another_stack_help(
                plan, found, self._built_on_it
            ):
                return first
            try:
                plan = self._plan([*plan.spec.ruled_out, ruling_for(plan, found)])
            except NoFitError:
                return first
            if is_too_far_back(plan, first[0]):
                return first

    def _loosen(self, plan: Plan) -> Versions | Conflict:
        # Of two pins that clash the solver keeps the first, and the later is the odd one out.
        wanted = sorted(self._in_pip(), key=lambda each: day_of(each, self._solvers.projects))
        pins: dict[str, list[Requirement]] = {}
        for each in wanted:
            pins.setdefault(each.name, []).append(Requirement(each.text))
        theirs = {each.text for each in wanted} - {
            *self._setting.saved.add,
            *self._setting.given.add,
        }
        fixed = [text for text in plan.spec.add_pip if text not in theirs]

        announced: set[str] = set()

        def attempt(texts: Sequence[str], prefer: Versions) -> Versions | Conflict:
            if moving := sorted({*loosening.freed, *loosening.dropped} - announced):
                self._reporter.step(f"Trying other versions of {listing(moving)}")
                announced.update(moving)
                # A long list was not opened, and a companion may not step far back.
                studied = study(
                    plan.spec, [pins[name][0] for name in moving], self._solvers.projects
                )
                self._built_on_it.update(s.demand.package for s in studied if s.is_companion)
            return self._attempt(plan, [*fixed, *texts], prefer)

        def offered(name: str) -> list[Version]:
            project = self._solvers.projects.get(name) or Project(name, ())
            releases = project.matching(SpecifierSet())[::-1]
            return [
                r.version
                for r in releases
                if r.wheels(plan.spec.runs_on, plan.choice.python)
                or not r.wheels(plan.spec.runs_on)
            ]

        loosening = Loosening(pins, offered, attempt, time.monotonic() + _POLISH_SECONDS)
        found = loosening.run()
        for each in wanted if not isinstance(found, Conflict) else ():
            if conflict := loosening.dropped.get(each.name):
                self._change(each, None, f"no release of it {_reason(each.name, conflict, plan)}")
            elif conflict := loosening.freed.get(each.name):
                assert not isinstance(found, Conflict)
                now = repinned(Requirement(each.text), f"=={found[each.name]}")
                self._change(
                    each, now, f"it is the nearest that {_reason(each.name, conflict, plan)}"
                )
        return found

    def _fit_conda(self, plan: Plan) -> None:
        request = conda_request(plan, None)
        while any(each.in_conda for each in self._adoption.wanted):
            specs = (*request.specs, *self._spec().add_conda)
            try:
                self._solvers.conda(replace(request, specs=specs, glibc=plan.spec.glibc))
                break
            except Unsatisfiable as failure:
                involved = failure.conflict.involves
            named = [w for w in self._adoption.wanted if w.in_conda and w.name in involved]
            if not named:
                return
            wanted = max(named[::-1], key=lambda each: (bool(each.from_pip), bool(wider(each))))
            if wanted.from_pip:
                self._take_from_pip(wanted)
            else:
                self._change(wanted, wider(wanted), "conda-forge has no build of it that fits here")

    def _take_from_pip(self, wanted: Wanted) -> None:
        moved = Wanted(wanted.from_pip or "", wanted.where)
        kept = tuple(moved if each == wanted else each for each in self._adoption.wanted)
        note = Note(wanted.where, wanted.text.removeprefix(values.CONDA_PREFIX), "taken from pip")
        self._adoption = replace(self._adoption, wanted=kept).noting([note])

    def _hold_to(self, plan: Plan, version: str) -> None:
        """Save what the search found, so that no later run has to search."""
        best = self._plan()
        is_open = plan.stack.backend == TENSORFLOW and not self._setting.given.tensorflow
        if version != best.stack.version and is_open:
            self._set(tensorflow=version if version != plan.stack.version else plan.stack.minor)
        if (
            plan.choice.python != self._plan().choice.python
            or self._adoption.pythons != values.PYTHONS
        ):
            self._set(python=plan.choice.python)

    def _attempt(self, plan: Plan, texts: Sequence[str], prefer: Versions) -> Versions | Conflict:
        plan = replace(
            plan,
            spec=replace(
                plan.spec,
                dependencies=(
                    *map(parse_dependency, texts),
                    *(d for d in plan.spec.dependencies if d.in_conda),
                ),
            ),
        )
        pins = dated(
            plan, pins_for(plan, None, latest=False), self._built_on_it, self._solvers.projects
        )
        found = try_target(plan, replace(pins, pip=prefer), self._solvers, texts, patches_of(plan))
        return found if isinstance(found, Conflict) else {p.name: p.version for p in found}

    def _spec(self) -> Spec:
        return self._setting.spec(self._adoption.target)

    def _plan(self, ruled_out: Sequence[Ruling] = ()) -> Plan:
        spec = self._spec()
        if not spec.python:
            outside = (python for python in values.PYTHONS if python not in self._adoption.pythons)
            ruled_out = [
                *ruled_out,
                *(Ruling("", python, "is not the project's") for python in outside),
            ]
        names = {values.package_name(text) for text in spec.add_pip}
        demands = tuple(demand for demand in self._demands if demand.package in names)
        spec = replace(spec, demands=demands, ruled_out=tuple(dict.fromkeys(ruled_out)))
        return planning.choose([spec], False, self._keep, guards=False)[0]

    def _change(self, wanted: Wanted, now: str | None, why: str) -> None:
        self._adoption = self._adoption.changing(wanted, now, why)

    def _set(self, **keys: str) -> None:
        stated = self._setting.given.declared()
        self._adoption = self._adoption.with_keys(
            **{k: v for k, v in keys.items() if k not in stated}
        )


def _reason(name: str, conflict: Conflict, plan: Plan) -> str:
    if conflict.kind == "cuda":
        return "brings no second CUDA or cuDNN"
    if conflict.kind == "python" or any(
        values.package_name(text) == name for text in conflict.unbuilt
    ):
        return f"installs on Python {plan.choice.python}"
    stack = plan.stack.title
    others = [
        stack if other == plan.stack.distribution else other
        for other in conflict.involves
        if other != name
    ]
    return f"fits {listing(others[:4] or [stack])}"
