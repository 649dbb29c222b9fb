"""Every rule about dates. Nothing here asks an index or looks at a clock."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from envgen.base.days import days_after
from envgen.base.versions import major, minor
from envgen.catalog.companions import companions
from envgen.catalog.history import history
from envgen.catalog.load import load_catalog
from envgen.catalog.packages import cuda_part
from envgen.catalog.stacks import TENSORFLOW
from envgen.index.releases import Project, Release
from envgen.model.lock import Lock
from envgen.model.plan import Plan
from envgen.solve.problem import Dates, Leeway, Pins, Problem
from envgen.solve.requests import pip_request

# The releases of each package in question, by its name.
Projects = Mapping[str, Project]
# Whether a release has the extras that were asked for, and allows the plan's TensorFlow.
Serves = Callable[[Requirement, Release], bool]

# How far a target's own date moves at each try, in days, before it is lifted.
_STEPS_LATER = (120, 730)
# A companion may step back this far from the newest of its time, and no further.
_STEP_BACK_DAYS = 365
# Any other package that ends up this far behind is worth a warning.
_ANCIENT_DAYS = 3 * 365
# Of a companion's releases, at most this many are opened to find one for its TensorFlow.
_MOST_OPENED = 12
# Wheels, and the packages that a release needs, can follow it by weeks.
_MARGIN_DAYS = 30
# A project newer than this is served by the tested set.
_RECENT_DAYS = 180
# One old pin among free ones says little of a project's age.
_FEWEST_PINS = 3
# uv heeds a package's own cut-off only beside a general one.
_FAR_FUTURE = "2999-01-01"


def is_pinned(requirement: Requirement) -> bool:
    """Whether it is held to one release or one series."""
    return any(clause.operator in ("==", "===", "~=") for clause in requirement.specifier)


def verified_date(plan: Plan) -> str | None:
    """The day this stack was verified, or for an unverified one the matrix's last such day."""
    if plan.choice.run:
        return plan.choice.run.date
    return max((run.date for run in load_catalog().runs), default=None)


def superseded(plan: Plan) -> str | None:
    """The day that its TensorFlow stopped being the newest. None on another back end."""
    is_tensorflow = plan.stack.backend == TENSORFLOW
    return load_catalog().superseded(minor(plan.stack.seen_as)) if is_tensorflow else None


def first_cut_off(plan: Plan, *, latest: bool) -> str | None:
    """The target's own date, or else that of the tested set."""
    tested = None if latest else verified_date(plan)
    if not plan.spec.as_of:
        return tested
    # A TensorFlow that the card or the user asks for cannot do without packages of its own day.
    days = (stack.released or tested or "" for stack in (plan.stack, plan.stack.torch) if stack)
    return days_after(max(plan.spec.as_of, *days), 1)


def kept_cut_off(fresh: str | None, stored: str | None, *, same_stack: bool) -> str | None:
    """For an existing bundle, whose pins no earlier date may hide."""
    if fresh is None or stored is None:
        return None
    return stored if same_stack else max(fresh, stored)


def next_step(plan: Plan, days_later: int) -> int | None:
    """How far the cut-off moves at the next try. That of the tested set is lifted at once."""
    steps = _STEPS_LATER if plan.spec.as_of else ()
    return next((days for days in steps if days > days_later), None)


def project_date(plan: Plan, built: str | None, projects: Projects) -> str | None:
    """A month after a project's newest pin. None where a date would not help."""
    spec = plan.spec
    limited = [each for each in spec.requirements if each.specifier]
    dated = [(each, day) for each in limited if (day := first_day(each, projects))]
    days = [day for _, day in dated] + ([built] if built else [])
    allowed = (s for s in load_catalog().stacks if spec.tensorflow and s.version in spec.tensorflow)
    has_series = len({stack.minor for stack in allowed}) == 1
    if has_series and plan.stack.released:
        days.append(plan.stack.released)
    has_pins = sum(is_pinned(each) for each, _ in dated) >= _FEWEST_PINS
    if not days or not spec.requirements or not (has_series or has_pins):
        return None
    day, tested = days_after(max(days), _MARGIN_DAYS), verified_date(plan)
    return day if tested and day < days_after(tested, -_RECENT_DAYS) else None


def first_day(requirement: Requirement, projects: Projects) -> str:
    """That of the oldest release that it allows. Empty where that is not known."""
    releases = projects[canonicalize_name(requirement.name)].matching(requirement.specifier)
    return (releases[-1].day or "") if releases else ""


def wanted(plan: Plan) -> dict[str, Requirement]:
    """The packages whose releases `dates_for` looks at, by name."""
    rows = companions() if plan.stack.backend == TENSORFLOW else {}
    wishes = [Requirement(text) for text in plan.needs.wishes if text in rows]
    merged: dict[str, Requirement] = {}
    for each in sorted((*wishes, *plan.spec.requirements), key=str):
        own = merged.setdefault(canonicalize_name(each.name), Requirement(each.name))
        own.specifier &= each.specifier
        own.extras |= each.extras
    return dict(sorted(merged.items()))


def dates_for(
    plan: Plan,
    pins: Pins,
    leeway: Leeway,
    built_on_it: Collection[str],
    projects: Projects,
    serves: Serves,
) -> tuple[Dates, dict[str, Release]]:
    """The cut-offs, and the release that each dated companion is expected to get."""
    unsettled = {name: each for name, each in wanted(plan).items() if not _stays(name, each, pins)}
    own_day = pins.as_of if plan.spec.as_of else None
    later = frozenset(
        name
        for name, each in unsettled.items()
        if projects[name].releases and not projects[name].matching(each.specifier, own_day)
    )
    dates = replace(_general(plan, pins, leeway), later=later, companions_as_of=superseded(plan))
    rows = companions() if plan.stack.backend == TENSORFLOW else {}
    expected = {}
    for name, each in unsettled.items():
        if (name in built_on_it or name in rows) and name not in leeway.free_companions:
            dates, first = _holding(dates, plan, pins, each, projects[name], serves)
            if first:
                expected[name] = first
    own = _timeless(plan, pins, later)
    if day := _keras_date(plan, pins, expected):
        own["keras"] = day
    then = dates.companions_as_of if dates.companions and not leeway.index_undated else None
    return replace(dates, own=own, companions_as_of=then), expected


def _stays(name: str, requirement: Requirement, pins: Pins) -> bool:
    kept = pins.pip.get(name) if pins.is_stored else None
    return bool(kept and requirement.specifier.contains(kept, True))


def _general(plan: Plan, pins: Pins, leeway: Leeway) -> Dates:
    conda = None if leeway.conda_undated else pins.as_of
    # The tested set is both layers together, so it is given up as a whole.
    start = pins.as_of if conda or plan.spec.as_of else None
    if leeway.index_undated or not start:
        return Dates(None, conda)
    if leeway.days_later == 0:
        return Dates(start, conda)
    moved = None if leeway.days_later is None else days_after(start, leeway.days_later)
    return Dates(moved, conda, tested=start)


def _timeless(plan: Plan, pins: Pins, later: Collection[str]) -> dict[str, str | None]:
    """Under a target's own date, CUDA follows the card, and a release that was named is taken."""
    names = set(pins.timeless)
    if plan.spec.as_of:
        request = pip_request(plan, None)
        own = {Requirement(text).name for text in request.requirements}
        names |= {n for n in own if cuda_part(n) or n.startswith(("nvidia-", "torch", "jax"))}
        names |= {plan.stack.distribution, "tf-keras", "tensorflow-metal"}
        names |= {*later, *request.source_only}
        if plan.choice.keras.version in history().keras:
            names.add("keras")
    return dict.fromkeys(sorted(names))


def _holding(
    dates: Dates, plan: Plan, pins: Pins, wish: Requirement, project: Project, serves: Serves
) -> tuple[Dates, Release | None]:
    """Hold one companion to the time when the plan's TensorFlow was the newest."""
    name, then = project.name, superseded(plan)
    releases = project.matching(wish.specifier)
    if releases and not _before(releases, then) and not is_pinned(wish):
        return dates, None  # It is younger than this TensorFlow, so it has no release of that time.
    if name in companions() and companions()[name].same_minor:
        releases = [r for r in releases if minor(str(r.version)) == plan.stack.minor]
    in_time = _before(releases, then)
    first = _first_to_serve(wish, releases, then, serves)
    if releases and not first:
        return replace(dates, outgrown=(*dates.outgrown, name)), None
    day, floors = dates.companions_as_of, []
    if first and day and first not in in_time:
        day = max(day, days_after(first.day or day, 2))
        floors = [f"{name}>={first.version}"]
    elif not wish.specifier and name not in dates.later:
        floors = _floor(name, plan.stack.minor, _before(in_time, pins.as_of))
    held, limits = dates.companions | {name}, (*dates.limits, *floors)
    return replace(dates, companions=held, companions_as_of=day, limits=limits), first


def _first_to_serve(
    wish: Requirement, releases: Sequence[Release], then: str | None, serves: Serves
) -> Release | None:
    """Its release of that time, or else the one that caught up with the TensorFlow soon after."""
    in_time = _before(releases, then)
    if not then or not in_time:
        return next(iter(releases[::-1] if then else releases), None)
    onward = [release for release in releases if release.version >= in_time[0].version]
    onward = _before(onward, days_after(then, _STEP_BACK_DAYS))
    return next((r for r in onward[::-1][:_MOST_OPENED] if serves(wish, r)), None)


def _floor(name: str, tensorflow: str, releases: Sequence[Release]) -> list[str]:
    """A year before its newest release, unless its row holds it back, which has been tried."""
    row = companions().get(name)
    has_own_limit = row and any(text.startswith(name) for text in row.needs_on(name, tensorflow))
    if has_own_limit or not releases or not releases[0].day:
        return []
    oldest = days_after(releases[0].day, -_STEP_BACK_DAYS)
    return [f"{name}>={min(r.version for r in releases if (r.day or oldest) >= oldest)}"]


def _keras_floats(plan: Plan, pins: Pins) -> bool:
    """Keras 3 moves on between TensorFlows, and its next release can break what is built on it."""
    is_limited = any(d.keras for d in plan.spec.demands if d.package == "keras")
    is_named = "." in (plan.spec.keras or "") or is_limited or "keras" in pins.timeless
    return major(plan.choice.keras.version) == "3" and not is_named and not pins.is_stored


def _keras_date(plan: Plan, pins: Pins, expected: Mapping[str, Release]) -> str | None:
    """The day of the newest companion that has no row to vouch for a later Keras."""
    made = [r.day for name, r in expected.items() if r.day and name not in companions()]
    if not made or not pins.as_of or not _keras_floats(plan, pins):
        return None
    return min(days_after(max(*made, plan.stack.released or ""), 2), pins.as_of)


def with_companions(
    problem: Problem, ordinary: Collection[str]
) -> tuple[str | None, dict[str, str | None]]:
    """The general cut-off and the packages' own, for adding companions to an ordinary set."""
    dates, then = problem.dates, problem.dates.companions_as_of
    if not then or (dates.pip and dates.pip <= then):
        return dates.pip, dict(dates.own)
    if problem.leeway.needs_undated:
        own = dict.fromkeys(sorted(dates.companions), then)
        return dates.pip or _FAR_FUTURE, {**dates.own, **own}
    exempt = {*ordinary, *problem.pins.pip, "tf-keras"} - dates.companions
    if _keras_floats(problem.plan, problem.pins):
        exempt.discard("keras")
    return then, {**dict.fromkeys(sorted(exempt), dates.pip), **dates.own}


def _before(releases: Sequence[Release], day: str | None) -> list[Release]:
    return [release for release in releases if not (day and release.day and release.day >= day)]


def surprises(problem: Problem, lock: Lock, projects: Projects) -> Iterator[str]:
    """Added packages whose version nobody would expect."""
    for name, requirement in wanted(problem.plan).items():
        version = lock.pip_versions.get(name)
        is_wish = name in problem.plan.needs.wishes
        if version and problem.pins.pip.get(name) != version and not is_wish:
            project = projects[name]
            own = next(iter(project.matching(SpecifierSet(f"=={version}"))), None)
            offered = project.matching(requirement.specifier, lock.as_of)
            if own and (surprise := _surprise(problem, name, requirement, own, offered)):
                yield surprise


def _surprise(
    problem: Problem, name: str, wish: Requirement, own: Release, offered: Sequence[Release]
) -> str | None:
    plan, then, title = problem.plan, superseded(problem.plan), f"{name} {own.version}"
    if not own.day:
        return None
    if own.version.is_prerelease and not wish.specifier.prereleases:
        return f"{title} is a pre-release: it has no other."
    if plan.spec.as_of and own.day > max(plan.spec.as_of, plan.stack.released or ""):
        return f"{title} came out on {own.day}, after the target's date, {plan.spec.as_of}."
    if name in problem.built_on_it and then and own.day > days_after(then, _STEP_BACK_DAYS):
        return f"{title} is from {own.day[:4]}, long after TensorFlow {minor(plan.stack.seen_as)}."
    ready = next((r for r in offered if r.wheels(plan.spec.runs_on, plan.choice.python)), None)
    is_ancient = ready and (ready.day or "") > days_after(own.day, _ANCIENT_DAYS)
    if ready and is_ancient and name not in problem.dates.companions:
        return (
            f"{name} is held at {own.version}, from {own.day[:4]}: the other packages allow no "
            f"later one. To see why, add {name}>={ready.version}."
        )
    return None
