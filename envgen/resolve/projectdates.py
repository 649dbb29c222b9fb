"""The date of a project, as its pins tell it."""

from __future__ import annotations

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from envgen.base.days import days_after
from envgen.base.versions import minor
from envgen.catalog.load import load_catalog
from envgen.index.releases import PackageIndex
from envgen.model.plan import Plan
from envgen.project.adoption import Wanted
from envgen.solve.requests import verified_date
from envgen.solve.study import is_pinned

# Wheels, and the packages that a release needs, can follow it by weeks.
_MARGIN_DAYS = 30
# A project newer than this is served by the tested set.
_RECENT_DAYS = 180
# One old pin among free ones says little.
_FEWEST_PINS = 3


def day_of(wanted: Wanted, projects: PackageIndex) -> str:
    """Of the oldest release that it allows. Empty where that is not known."""
    project = projects.get(wanted.name)
    releases = project.matching(Requirement(wanted.text).specifier) if project else []
    return (releases[-1].day or "") if releases else ""


def date_of(plan: Plan, built: str | None, projects: PackageIndex) -> str | None:
    """None where a date would not help."""
    spec, days, pins = plan.spec, [built] if built else [], 0
    for requirement in spec.requirements:
        project = projects.get(canonicalize_name(requirement.name))
        releases = project.matching(requirement.specifier) if project else []
        if requirement.specifier and releases and releases[-1].day:
            days.append(releases[-1].day)
            pins += is_pinned(requirement)
    allowed = {
        s.version for s in load_catalog().stacks if spec.tensorflow and s.version in spec.tensorflow
    }
    has_series = len(set(map(minor, allowed))) == 1
    if has_series and plan.stack.released:
        days.append(plan.stack.released)
    if not days or not spec.requirements or not (has_series or pins >= _FEWEST_PINS):
        return None
    day, today = days_after(max(days), _MARGIN_DAYS), verified_date(plan)
    return day if today and day < days_after(today, -_RECENT_DAYS) else None
