"""What an added package asks of the stack, by general rules: its metadata, date and code."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from envgen.base.days import days_after
from envgen.base.versions import at_least, minor
from envgen.catalog.companions import Demand, companions, is_named_after_tensorflow
from envgen.catalog.history import has_keras_3, history
from envgen.catalog.load import load_catalog
from envgen.catalog.packages import package_facts
from envgen.catalog.stacks import TENSORFLOW
from envgen.index.archives import Metadata
from envgen.index.releases import PackageIndex, Release
from envgen.model.plan import Plan
from envgen.solve.dates import is_pinned
from envgen.target.spec import Spec
from envgen.target.values import PYTHONS, may_apply

# The share of a package's modules that import TensorFlow, from which it is built on it.
_BUILT_ON = 0.1
_KERASES = ("keras", "tf-keras")


@dataclass(frozen=True)
class Studied:
    demand: Demand
    # Built on TensorFlow or Keras, so its version must be of the stack's time.
    is_companion: bool


@dataclass(frozen=True)
class _Opened:
    """One release as a target would take it. Its files are read when a rule asks, and never run."""

    release: Release
    wanted: Requirement
    spec: Spec
    projects: PackageIndex

    @cached_property
    def metadata(self) -> Metadata | None:
        file = next(iter(self.release.wheels(self.spec.runs_on)), self.release.source)
        return self.projects.metadata(file) if file else None

    @cached_property
    def signs(self) -> Mapping[str, float]:
        file = next(iter(self.release.wheels(self.spec.runs_on)), self.release.source)
        return self.projects.signs(file) if file else {}

    @cached_property
    def declared(self) -> list[Requirement]:
        """All that it lists, for any system or extra."""
        return [Requirement(text) for text in self.metadata.requires] if self.metadata else []

    @cached_property
    def needs(self) -> list[Requirement]:
        """What it needs here, with the extras that were asked for."""
        spec, extras = self.spec, ("", *self.wanted.extras)
        return [
            need
            for need in self.declared
            if any(may_apply(need, spec.runs_on, spec.python, extra) for extra in extras)
        ]


def study(spec: Spec, wanted: Requirement, projects: PackageIndex, *, opens_any: bool) -> Studied:
    """Without `opens_any`, only a package that is named after TensorFlow is opened."""
    name = canonicalize_name(wanted.name)
    on_tensorflow = spec.backend == TENSORFLOW
    demand, by_name = Demand(name), on_tensorflow and is_named_after_tensorflow(name)
    project, before = projects.get(name), spec.as_of and days_after(spec.as_of, 1)
    releases = project.matching(wanted.specifier, before) or project.matching(wanted.specifier)
    if not releases or name in (*package_facts().tensorflows, *_KERASES, "tensorboard", "torch"):
        return Studied(demand, by_name)
    if wanted.specifier and wanted.marker is None:
        demand = replace(demand, pythons=_pythons_with_wheels(releases, spec))
    # A row speaks for a package's newest releases, and not for one that the user holds back.
    has_row = on_tensorflow and name in companions()
    opened = _Opened(releases[0], wanted, spec, projects)
    if (has_row and not wanted.specifier) or not (by_name or opens_any) or not opened.metadata:
        return Studied(demand, by_name)
    if not on_tensorflow:
        # One that is written for Keras may count on what TensorFlow would have brought.
        needs = _forgotten_needs(opened) if opened.metadata.mentions_framework else ()
        return Studied(replace(demand, needs=needs), False)
    if any(need.name.lower() == "torch" for need in opened.needs):
        demand = replace(demand, torch="")
    if not (by_name or _is_built_on_it(opened)):
        return Studied(demand, False)
    is_newest = [opened.release] == project.matching(SpecifierSet(), before)[:1]
    made_on = None if has_row and is_newest else opened.release.day
    is_only = is_pinned(wanted) and len(releases) == 1
    return Studied(_as_companion(replace(demand, made_on=made_on), opened, is_only), True)


def _as_companion(demand: Demand, opened: _Opened, is_only_release: bool) -> Demand:
    limit = _tensorflow_limit(opened.needs, with_floors=is_only_release)
    keras_2 = demand.package not in companions() and _wants_keras_2(opened)
    return replace(
        demand,
        tensorflow=str(limit),
        why=f"needs TensorFlow {limit} in version {opened.release.version}",
        extra_limit=str(_limit_in_an_extra(opened)),
        keras_2=keras_2,
        plain_keras_2=keras_2 and _has_no_use_for_tf_keras(opened),
        needs=_forgotten_needs(opened),
    )


def serves(plan: Plan, projects: PackageIndex, wanted: Requirement, release: Release) -> bool:
    """Whether one release has the extras asked for, and does not stop short of the TensorFlow."""
    opened = _Opened(release, wanted, replace(plan.spec, python=plan.choice.python), projects)
    if not opened.metadata:
        return True
    has = set(map(canonicalize_name, opened.metadata.extras))
    ceiling = _tensorflow_limit(opened.needs, with_floors=False)
    return (
        has >= set(map(canonicalize_name, wanted.extras))
        and f"{minor(plan.stack.seen_as)}.0" in ceiling
    )


def limits_of_its_time(
    plan: Plan, projects: PackageIndex, name: str, release: Release
) -> list[str]:
    """For a release whose code a later NumPy or PyYAML breaks. The user's own limit comes first."""
    opened = _Opened(release, Requirement(name), plan.spec, projects)
    limited = {canonicalize_name(each.name) for each in plan.spec.requirements if each.specifier}
    return [
        f"{each.package}<{each.version}"
        for each in history().breaks
        if each.package not in limited
        and (release.day or each.day) < each.day <= (plan.spec.as_of or each.day)
        and at_least(each.last_python, plan.choice.python)
        and opened.signs.get(f"{each.package}_{each.version}")
    ]


def _pythons_with_wheels(releases: Sequence[Release], spec: Spec) -> tuple[str, ...] | None:
    """None where all have them, or none."""
    ready = tuple(p for p in PYTHONS if any(r.wheels(spec.runs_on, p) for r in releases))
    return ready if 0 < len(ready) < len(PYTHONS) else None


def _is_built_on_it(opened: _Opened) -> bool:
    """It needs TensorFlow, Keras or a companion, or a fair share of its modules import one."""
    if not opened.metadata or not opened.metadata.mentions_framework:
        return False
    kin = (*package_facts().tensorflows, *_KERASES)
    names = (canonicalize_name(need.name) for need in opened.needs)
    needs_one = any(name in kin or is_named_after_tensorflow(name) for name in names)
    return needs_one or opened.signs.get("framework", 0) >= _BUILT_ON


def _forgotten_needs(opened: _Opened) -> tuple[str, ...]:
    """What it imports and does not declare, of the modules for which that is common."""
    declared = {canonicalize_name(n.name) for n in opened.declared if "extra" not in str(n.marker)}
    once_free = (text for module, text in history().once_free.items() if opened.signs.get(module))
    forgotten = (
        name
        for module, name in history().often_undeclared.items()
        if name not in declared and opened.signs.get(f"imports:{module}")
    )
    return (*once_free, *forgotten)


def _tensorflow_limit(needs: Sequence[Requirement], *, with_floors: bool) -> SpecifierSet:
    """Older releases have lower floors, but never higher ceilings."""
    limits = {need.specifier for need in needs if need.name in package_facts().tensorflows}
    if len(limits) != 1:  # They depend on the Python, and the solver will tell.
        return SpecifierSet()
    (limit,) = limits
    ceilings = (str(clause) for clause in limit if clause.operator in ("<", "<="))
    return limit if with_floors else SpecifierSet(",".join(ceilings))


def _limit_in_an_extra(opened: _Opened) -> SpecifierSet:
    """Many name their TensorFlow only in an extra, so that users can choose its build."""
    if any(need.name in package_facts().tensorflows for need in opened.needs):
        return SpecifierSet()
    extra = re.compile(r'extra == "(?:tf2?|tensorflow)(?:[-_]?gpu)?"')
    optional = [need for need in opened.declared if extra.fullmatch(str(need.marker))]
    return _tensorflow_limit(optional, with_floors=False)


def _wants_keras_2(opened: _Opened) -> bool:
    """By its limit on Keras, or else by its code."""
    limits = {str(canonicalize_name(need.name)): need.specifier for need in opened.declared}
    keras = limits.get("keras", SpecifierSet())
    takes_2, takes_3 = (not (keras & f"=={major}.*").is_unsatisfiable() for major in (2, 3))
    if takes_2 != takes_3:
        return takes_2
    return not opened.signs.get("keras_3") and bool(
        "tf-keras" in limits or opened.signs.get("keras_2")
    )


def _has_no_use_for_tf_keras(opened: _Opened) -> bool:
    """It imports `keras`, and can have the last TensorFlow where that is Keras 2."""
    if not opened.metadata or not opened.signs.get("plain_keras") or opened.signs.get("tf_keras"):
        return False
    last = next(stack for stack in load_catalog().stacks if not has_keras_3(stack.minor))
    limits = (n.specifier for n in opened.needs if n.name in package_facts().tensorflows)
    oldest = re.search(r">=? *(3\.\d+)", opened.metadata.requires_python)
    has_python = not oldest or at_least(last.pythons[-1], oldest[1])
    return has_python and all(last.version in limit for limit in limits)
