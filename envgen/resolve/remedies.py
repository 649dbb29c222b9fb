"""What a search may change after a conflict, in the order in which it is tried.

envgen's own defaults give way first, then its choice of stack, then its guesses about companions.
Only then are a project's pins loosened. The user's own never are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from envgen.base.days import days_after
from envgen.base.versions import major
from envgen.base.wording import listing
from envgen.catalog.packages import package_facts
from envgen.choose import beside_torch
from envgen.errors import NoFitError
from envgen.model.conflict import Conflict
from envgen.model.plan import Plan
from envgen.resolve import loosening, repinning
from envgen.resolve.constraints import Adjustment, Allowances, Constraints
from envgen.resolve.planner import Planner
from envgen.solve import dates
from envgen.solve.problem import Leeway, Problem
from envgen.solve.requests import name_in, pip_request, stack_requirements
from envgen.target.spec import Ruling

_MOST_STACKS = 30


@dataclass(frozen=True)
class Failure:
    """One target's try, and its conflict."""

    planner: Planner
    constraints: Constraints
    problem: Problem
    conflict: Conflict

    @property
    def plan(self) -> Plan:
        return self.problem.plan

    @property
    def own(self) -> Allowances:
        return self.constraints.of(self.plan.spec.label)

    def plan_with(self, constraints: Constraints) -> Plan:
        return self.planner.plan_for(self.plan.spec.label, constraints)

    def changing(self, allowances: Allowances) -> Constraints:
        return self.constraints.with_target(self.plan.spec.label, allowances)

    def allowing(self, leeway: Leeway, subject: str, notice: str) -> Adjustment:
        """A later notice on one subject shows that the earlier was not the cause."""
        notices = {**self.own.notices, subject: notice} if notice else self.own.notices
        changed = replace(self.own, leeway=leeway, notices=notices)
        return Adjustment(self.changing(changed), f"Trying a wider choice for {subject}")

    def on_trial(self, constraints: Constraints, why: str) -> Adjustment:
        label = self.plan.spec.label
        return Adjustment(
            constraints.with_target(label, replace(constraints.of(label), stage="trial")), why
        )


def _share_cuda_with_torch(failure: Failure) -> Adjustment | None:
    """Only a solve shows a torch that a package's own dependencies need."""
    spec = failure.plan.spec
    is_unforeseen = beside_torch.can_clash(spec) and not beside_torch.must_share(spec)
    if not is_unforeseen or "torch" not in failure.conflict.involves:
        return None
    fresh = Allowances(failure.own.stage, has_torch=True)
    return Adjustment(failure.changing(fresh), "Looking for a CUDA that torch can share")


def _do_without_dates(failure: Failure) -> Adjustment | None:
    if not failure.conflict.undated:
        return None
    notice = (
        "The package index gives no upload times, so the newest packages that fit were taken, "
        "not the tested set."
    )
    return failure.allowing(replace(failure.own.leeway, index_undated=True), "pip", notice)


def _lift_condas_date(failure: Failure) -> Adjustment | None:
    if not failure.conflict.in_conda or not failure.problem.dates.conda:
        return None
    notice = f"{_who(failure)} newer packages than the tested set, so its date was lifted."
    if day := failure.plan.spec.as_of:
        notice = f"The conda channel has nothing as old as {day}, so its packages are newer."
        # A later build of the same Python and CUDA changes nothing for the user's code.
        if not any(each.in_conda for each in failure.plan.spec.dependencies):
            notice = ""
    return failure.allowing(replace(failure.own.leeway, conda_undated=True), "conda", notice)


def _undate_companions_needs(failure: Failure) -> Adjustment | None:
    """What they need may be newer than they are, or have had no wheel for this Python yet."""
    cut_offs, leeway = failure.problem.dates, failure.own.leeway
    then = cut_offs.companions_as_of
    if not then or (cut_offs.pip or "9999") <= then or not _may_be_the_date(failure):
        return None
    return failure.allowing(replace(leeway, needs_undated=True), "pip", "")


def _move_the_date(failure: Failure) -> Adjustment | None:
    """A trial only asks whether any date would do."""
    plan, leeway = failure.plan, failure.own.leeway
    start = failure.problem.dates.tested or failure.problem.dates.pip
    if not start or leeway.days_later is None or not _may_be_the_date(failure):
        return None
    is_trial = failure.own.stage == "trial"
    days = None if is_trial else dates.next_step(plan, leeway.days_later)
    than = plan.spec.as_of or "the tested set"
    notice = f"{_who(failure)} newer packages than {than}, so its date was lifted."
    if days:
        notice = f"{_who(failure)} newer packages, so the date moved to {days_after(start, days)}."
    return failure.allowing(replace(leeway, days_later=days, needs_undated=is_trial), "pip", notice)


def _allow_the_targets_glibc(failure: Failure) -> Adjustment | None:
    plan, in_conda = failure.plan, failure.conflict.in_conda
    if pip_request(plan, None).glibc == plan.spec.glibc:
        return None
    notice = f"{_who(failure)} packages built for glibc {plan.spec.glibc}."
    leeway = replace(failure.own.leeway, own_glibc=True)
    return failure.allowing(leeway, "conda" if in_conda else "pip", notice)


def _may_be_the_date(failure: Failure) -> bool:
    """Where a pin could be loosened, a later date is tried only if the solver hints at one."""
    conflict = failure.conflict
    if conflict.in_conda or conflict.kind == "second-build":
        return False
    return conflict.may_be_dated or not loosening.held_suspects(failure.constraints, conflict)


def _who(failure: Failure) -> str:
    """The start of a sentence about what needed the leeway."""
    plan, conflict = failure.plan, failure.conflict
    asked = [str(each) for each in plan.spec.dependencies if each.in_conda == conflict.in_conda]
    names = [each.name for each in plan.spec.dependencies if each.in_conda == conflict.in_conda]
    named = [text for text, name in zip(asked, names, strict=True) if name in conflict.involves]
    if not conflict.in_conda:
        named += [text for text in plan.needs.pip if name_in(text) in conflict.involves]
    if not named:
        return "This index can supply this environment only with"
    return f"{listing(named, 'or')} needs" if len(named) <= 5 else "An added package needs"


def _leave_out_a_wish(failure: Failure) -> Adjustment | None:
    """The leeway was for its sake, so that is taken back."""
    own, wishes = failure.own, failure.plan.needs.wishes
    left = (text for text in reversed(wishes) if text not in own.leeway.without_wishes)
    wish = next((text for text in left if name_in(text) in failure.conflict.involves), None)
    if not wish or own.stage == "trial" or failure.conflict.in_conda:
        return None
    without = own.leeway.without_wishes | {wish}
    notices = {subject: text for subject, text in own.notices.items() if subject in without}
    notices[wish] = f"{wish} is left out: R's installer adds it, but it does not fit."
    changed = replace(own, leeway=Leeway(without_wishes=without), notices=notices)
    return Adjustment(failure.changing(changed), f"Trying without {wish}")


def _try_an_older_patch(failure: Failure) -> Adjustment | None:
    """A trial may take any patch, so the first one shows whether this minor can do."""
    if failure.own.stage != "first" or not _could_another_stack_help(failure):
        return None
    stack = failure.plan.stack
    return failure.on_trial(failure.constraints, f"Trying other patches of {stack.name}")


def _try_another_stack(failure: Failure) -> Adjustment | None:
    own = failure.own
    if own.stays or len(own.ruled_out) >= _MOST_STACKS or not _could_another_stack_help(failure):
        return None
    ruled_out = failure.changing(replace(own, ruled_out=(*own.ruled_out, _ruling(failure))))
    try:
        other = failure.plan_with(ruled_out)
    except NoFitError:
        return None
    if _is_too_far(other, failure):
        return None
    return failure.on_trial(
        ruled_out, f"Trying {other.stack.title} on Python {other.choice.python}"
    )


def _could_another_stack_help(failure: Failure) -> bool:
    plan, conflict = failure.plan, failure.conflict
    added = {each.name for each in plan.spec.from_indexes}
    if conflict.in_conda or conflict.kind in ("missing", "second-build"):
        return False
    if added & {*package_facts().tensorflows}:  # It has an option of its own.
        return False
    has_added = bool(added or failure.problem.origins.direct)
    if conflict.kind == "python":
        return has_added or bool(plan.spec.as_of)
    # An older TensorFlow takes older companions, which need other things.
    if failure.problem.built_on_it & {*(conflict.involves or added)}:
        return True
    own = {*map(name_in, stack_requirements(plan))} & {*conflict.involves}
    return has_added and bool(own) and conflict.kind != "cuda"


def _ruling(failure: Failure) -> Ruling:
    """All the stacks on which the same conflict is to be expected."""
    plan, conflict = failure.plan, failure.conflict
    python, who = plan.choice.python, _suspects(plan, conflict.involves)
    if conflict.kind == "python":
        tied = {plan.stack.distribution, "keras", *failure.problem.built_on_it}
        is_only_python = conflict.involves and not tied & {*conflict.involves}
        versions = "" if is_only_python else f"=={plan.stack.minor}.*"
        return Ruling(versions, python, f"does not fit {who} on Python {python}")
    if plan.stack.torch and "torch" in conflict.involves:
        reason = f"goes with a torch that does not fit {who}"
        return Ruling("", None, reason, plan.stack.torch.version)
    return Ruling(f"=={plan.stack.minor}.*", None, f"does not fit {who}")


def older_patch(plan: Plan, version: str) -> Iterator[Ruling]:
    """For a trial that took this version of the plan's TensorFlow."""
    if version != plan.stack.version:
        yield Ruling(f"=={plan.stack.minor}.*,>{version}", None, f"does not fit {_suspects(plan)}")


def _suspects(plan: Plan, involves: Sequence[str] = ()) -> str:
    added = [each for each in plan.spec.dependencies if not each.in_conda]
    named = [each for each in added if each.name in involves] or added
    return listing(map(str, named)) if 0 < len(named) < 4 else "the packages"


def _is_too_far(other: Plan, failure: Failure) -> bool:
    """No search crosses between TensorFlow 1 and 2, or ends at a CUDA to install by hand."""
    now, conflict = failure.plan.stack, failure.conflict
    by_hand = other.stack.cuda_from == "system" != now.cuda_from
    # No pair of TensorFlow and torch fits, and no older TensorFlow will like that torch better.
    is_torchs_fault = "torch" in conflict.involves and now.distribution not in conflict.involves
    is_hopeless = failure.own.ruled_out and not now.torch and is_torchs_fault
    # The next host of TensorFlow 1's API is years later, and serves less of it.
    crosses = major(other.stack.minor) != major(now.minor) or bool(
        now.api and other.stack.minor != now.minor
    )
    return by_hand or crosses or bool(is_hopeless and conflict.kind != "python")


def _return_to_the_best_stack(failure: Failure) -> Adjustment | None:
    """The packages fit no stack as they are, so they are fitted to the best one."""
    own = failure.own
    if own.stays or own.stage != "trial":
        return None
    best = Allowances("trial", stays=True, has_torch=own.has_torch)
    constraints = failure.changing(best if own.ruled_out else replace(own, stays=True))
    plan = failure.plan_with(constraints)
    constraints = repinning.amended(failure.planner, plan, constraints, {}) or constraints
    return Adjustment(constraints, f"Keeping {plan.stack.title}")


def _undate_a_companion(failure: Failure) -> Adjustment | None:
    """Its date is a guess, and gives way to another package's pin."""
    involved, cut_offs = {*failure.conflict.involves}, failure.problem.dates
    limited = {each.name for each in failure.plan.spec.from_indexes if each.specifier}
    dated = (cut_offs.companions & involved) - {
        each.name for each in failure.plan.spec.from_indexes if dates.is_pinned(each.requirement)
    }
    if not dated or not (limited & involved) - dated or failure.conflict.in_conda:
        return None
    leeway = failure.own.leeway
    free = replace(leeway, free_companions=leeway.free_companions | dated)
    return failure.allowing(free, listing(sorted(dated)), "")


def _loosen_the_project(failure: Failure) -> Adjustment | None:
    if failure.conflict.in_conda:
        change = repinning.after_conda(failure.constraints, failure.conflict)
    else:
        # The plan that failed has lost its freed pins, and those may have to go altogether.
        plan = failure.plan_with(failure.constraints)
        change = loosening.after(failure.planner, plan, failure.constraints, failure.conflict)
    return change and failure.on_trial(change.constraints, change.why)


REMEDIES: Sequence[Callable[[Failure], Adjustment | None]] = (
    _share_cuda_with_torch,
    _do_without_dates,
    _lift_condas_date,
    _undate_companions_needs,
    _move_the_date,
    _allow_the_targets_glibc,
    _leave_out_a_wish,
    _try_an_older_patch,
    _try_another_stack,
    _return_to_the_best_stack,
    _undate_a_companion,
    _loosen_the_project,
)
