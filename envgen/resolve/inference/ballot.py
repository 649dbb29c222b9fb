"""Let a project's files vote among versions, each file by what it could not do there."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from envgen.project.inference.weighing import Standing

Option = TypeVar("Option")
# Stray files that make up this share of a project move the choice as far as they need.
DECISIVE_SHARE = 0.35
# A smaller share moves it by one release for each of these.
_SHARE_FOR_A_STEP = 0.025


@dataclass(frozen=True)
class Site:
    """One place where a file needs something."""

    file: str
    where: str
    standing: Standing
    # Outside every function. Inside one, it may never run.
    at_once: bool = True


@dataclass(frozen=True, eq=False)
class Need(Generic[Option]):
    # Completes "model.py:12 ...".
    what: str
    # Why an option does not serve it, as a full clause.
    objection: Callable[[Option], str | None]
    sites: Sequence[Site]


@dataclass(frozen=True)
class Fault:
    site: Site
    what: str
    why: str


@dataclass(frozen=True, order=True)
class Loss:
    """The shares of the project that an option does not serve."""

    main: float
    stray: float


class Ballot(Generic[Option]):
    def __init__(
        self, needs: Iterable[Need[Option]], options: Sequence[Option], electorate: float = 0
    ) -> None:
        """Options are in the order of their release, oldest first.

        `electorate` is the weight of all files that the choice affects, with needs or not.
        """
        self.options, self._needs = options, list(needs)
        weights = {site.file: site.standing.weight for n in self._needs for site in n.sites}
        self._total = max(sum(weights.values()), electorate) or 1
        unmet = {o: frozenset(n for n in self._needs if n.objection(o)) for o in options}
        # What no option serves cannot tell them apart, and would hide the rest of its file.
        hopeless = frozenset(self._needs).intersection(*unmet.values())
        by_needs = {needs: self._loss(needs - hopeless) for needs in set(unmet.values())}
        self.losses = {option: by_needs[needs] for option, needs in unmet.items()}

    def winner(
        self,
        nearness: Callable[[Option], tuple[float, ...]],
        steps: Callable[[Option, Option], int],
    ) -> Option:
        """The nearest of those that serve the main files best, unless stray files move it."""
        least = min(loss.main for loss in self.losses.values())
        serving = [option for option in self.options if self.losses[option].main == least]
        nearest = min(serving, key=nearness)

        def cost(option: Option) -> float:
            move = min(steps(option, nearest) * _SHARE_FOR_A_STEP, DECISIVE_SHARE)
            return round(self.losses[option].stray + move, 6)

        # Past the longest move all cost the same, and `nearness` decides again.
        return min(serving, key=lambda option: (cost(option), nearness(option)))

    def faults(self, option: Option) -> list[Fault]:
        """The most telling first."""
        found = [
            Fault(site, need.what, why)
            for need in self._needs
            if (why := need.objection(option))
            for site in need.sites
        ]
        return sorted(found, key=_importance)

    def lost(self, option: Option, instead_of: Option) -> Fault | None:
        """The most telling of what one option does not serve, and the other does."""
        known = {fault.what for fault in self.faults(instead_of)}
        return next((fault for fault in self.faults(option) if fault.what not in known), None)

    def _loss(self, unmet: Iterable[Need[Option]]) -> Loss:
        runs: dict[str, float] = {}
        standings: dict[str, Standing] = {}
        for site in (site for need in unmet for site in need.sites):
            standings[site.file] = site.standing
            runs[site.file] = 0 if site.at_once else runs.get(site.file, 1) / 2
        lost = {True: 0.0, False: 0.0}
        for file, standing in standings.items():
            lost[standing.is_main] += standing.weight * (1 - runs[file]) / self._total
        return Loss(round(lost[True], 6), round(lost[False], 6))


def _importance(fault: Fault) -> tuple[bool, float, bool, str]:
    site = fault.site
    return not site.standing.is_main, -site.standing.weight, not site.at_once, site.file
