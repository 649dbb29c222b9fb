"""The state of a search: what has been ruled out, allowed and loosened so far."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from envgen.model.conflict import Conflict
from envgen.project.adoption import Adoption
from envgen.solve.problem import Leeway
from envgen.target.dependency import Dependency
from envgen.target.spec import Ruling

# A target is solved in full at first. When more than a date has to change, quick trials of its
# pip layer take over. Once one of them fits, it is solved in full again.
Stage = Literal["first", "trial", "final"]


@dataclass(frozen=True)
class Allowances:
    """One target's part of the state."""

    stage: Stage = "first"
    ruled_out: tuple[Ruling, ...] = ()
    # No other stack did better, so it keeps the best one, and packages have to give way.
    stays: bool = False
    # A solve showed that something needs torch.
    has_torch: bool = False
    leeway: Leeway = field(default_factory=Leeway)
    # What the user is told of the leeway, by its subject.
    notices: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Constraints:
    # The project, whose pins alone may be loosened. Empty without --from.
    adoption: Adoption = field(default_factory=Adoption)
    # The pins that are lifted for now, each with the conflict that lifted it.
    freed: Mapping[str, Conflict] = field(default_factory=dict)
    # The project's pins that ask for a TensorFlow which cannot be had, and so do not steer.
    unheeded: frozenset[Dependency] = frozenset()
    # By each target's label.
    targets: Mapping[str | None, Allowances] = field(default_factory=dict)

    def of(self, label: str | None) -> Allowances:
        return self.targets.get(label, Allowances())

    def with_target(self, label: str | None, allowances: Allowances) -> Constraints:
        return replace(self, targets={**self.targets, label: allowances})


@dataclass(frozen=True)
class Adjustment:
    """What a remedy proposes for the next try, and the reason that the user sees."""

    constraints: Constraints
    why: str
