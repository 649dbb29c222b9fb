"""Everything that one solve of one target is held to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from envgen.index.origins import Origins
from envgen.model.plan import Plan
from envgen.target.dependency import Dependency


@dataclass(frozen=True)
class Pins:
    """What a solve starts from: a cut-off date, and the versions to keep where they still fit."""

    as_of: str | None
    pip: Mapping[str, str] = field(default_factory=dict)
    conda_files: Sequence[str] = ()
    # Whether `pip` is an existing bundle's, which keeps a pin that breaks only an extra.
    is_stored: bool = False
    # What today's envgen asks for and the stored lock does without. That waits for `update`.
    withheld: frozenset[str] = frozenset()
    # The packages whose versions come from a project's lock file, whatever their dates.
    timeless: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Leeway:
    """Which of envgen's own defaults and guesses have given way."""

    # By how many days the cut-off has moved. None when it is gone.
    days_later: int | None = 0
    conda_undated: bool = False
    # The index gives no upload times, so no date can hold.
    index_undated: bool = False
    # What only the companions need may be later than they are.
    needs_undated: bool = False
    # Companions that are not held to their TensorFlow's time.
    free_companions: frozenset[str] = frozenset()
    # Packages may need all of the target's glibc, and not only the one that stacks are tested on.
    own_glibc: bool = False
    without_wishes: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Dates:
    """Cut-offs: no file uploaded on such a day, or later, is taken. None is no cut-off."""

    pip: str | None
    conda: str | None
    # Where the cut-off has moved: the earlier one, to which the stack's own packages keep.
    tested: str | None = None
    # Packages with a cut-off of their own.
    own: Mapping[str, str | None] = field(default_factory=dict)
    # Packages built on TensorFlow. They, and what they alone need, have an earlier cut-off.
    companions: frozenset[str] = frozenset()
    companions_as_of: str | None = None
    # Limits that keep a solver from an ancient release, or from a NumPy that is too new for one.
    limits: tuple[str, ...] = ()
    # Packages that were asked for in versions that the cut-off would exclude.
    later: frozenset[str] = frozenset()
    # Companions whose releases of this TensorFlow's time stop at an older one, or lack an extra.
    outgrown: tuple[str, ...] = ()


@dataclass(frozen=True)
class Problem:
    plan: Plan
    pins: Pins
    dates: Dates
    leeway: Leeway = field(default_factory=Leeway)
    origins: Origins = field(default_factory=Origins)
    # A project's constraints, which hold if something needs the package.
    limits: tuple[Dependency, ...] = ()
    # The added packages that are built on TensorFlow, whether or not they are dated.
    built_on_it: frozenset[str] = frozenset()
    # Versions to try before those of `pins`.
    prefer: Mapping[str, str] = field(default_factory=dict)

    def with_only(self, dependencies: Sequence[Dependency]) -> Problem:
        spec = replace(self.plan.spec, dependencies=tuple(dependencies), brought=())
        return replace(self, plan=replace(self.plan, spec=spec))
