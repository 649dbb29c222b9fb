"""Loosen as few of a project's pins as will let it solve, each by as little as will do."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.model.conflict import Conflict
from envgen.target.values import package_name

Versions = Mapping[str, str]
# Solves these requirements, keeping those versions where it can.
Attempt = Callable[[Sequence[str], Versions], Versions | Conflict]


@dataclass
class Loosening:
    # By name.
    pins: Mapping[str, Sequence[Requirement]]
    # The releases of each that could be installed, oldest first.
    offered: Callable[[str], list[Version]]
    attempt: Attempt
    # After this, by `time.monotonic`, a set that solves is good enough.
    deadline: float
    # The conflict for which each package was unpinned, and for which each was left out.
    freed: dict[str, Conflict] = field(default_factory=dict)
    dropped: dict[str, Conflict] = field(default_factory=dict)

    def run(self) -> Versions | Conflict:
        """A conflict that is left is not the project's."""
        found = self._free_until_solved()
        if isinstance(found, Conflict):
            return found
        return self._nearest(self._restore(found))

    def _free_until_solved(self) -> Versions | Conflict:
        while isinstance(found := self._try({}), Conflict):
            named = [*found.involves, *map(package_name, found.unbuilt)]
            suspects = [name for name in self.pins if name in named and name not in self.dropped]
            if not suspects and not (suspects := self._first_to_fail()):
                return found
            if pinned := [name for name in suspects if self._is_held(name)]:
                self.freed.update(dict.fromkeys(pinned, found))
            else:
                self.dropped[self._least_missed(suspects)] = found
        return found

    def _first_to_fail(self) -> list[str]:
        """For a conflict that names none of them."""
        names = [name for name in self.pins if name not in self.dropped]
        low, high = -1, len(names)
        while high - low > 1:
            middle = 0 if low < 0 else (low + high) // 2
            fails = isinstance(self._try({}, names[:middle]), Conflict)
            low, high = (low, middle) if fails else (middle, high)
        return names[high - 1 : high] if high else []

    def _least_missed(self, suspects: list[str]) -> str:
        """One that fails even alone, or else the last in the file."""
        alone = (n for n in suspects[::-1] if isinstance(self._try({}, [n]), Conflict))
        return next(alone, suspects[-1]) if len(suspects) > 1 else suspects[0]

    def _restore(self, found: Versions) -> Versions:
        self._keep_those_that_held(found)
        for name, conflict in list(self.freed.items()):
            if name not in self.freed or len(set(conflict.involves) & set(self.pins)) < 2:
                continue
            if time.monotonic() > self.deadline:
                break
            del self.freed[name]
            if isinstance(again := self._try(self._without_freed(found)), Conflict):
                self.freed[name] = again
            else:
                found = again
                self._keep_those_that_held(found)
        return found

    def _keep_those_that_held(self, found: Versions) -> None:
        for name in [n for n in self.freed if n in self.dropped or self._holds(n, found.get(n))]:
            del self.freed[name]

    def _nearest(self, found: Versions) -> Versions:
        """A solver takes the newest that fits, so search downwards for each that moved up."""
        between = {name: self._between(name, found) for name in self.freed}
        # Most need only the next release, and one solve can try that for all.
        nearest = {name: str(own[0]) for name, own in between.items() if own}
        if nearest and not isinstance(again := self._try({**found, **nearest}), Conflict):
            found = again
        for name in nearest:
            rest = self._between(name, found)
            while rest and time.monotonic() < self.deadline:
                middle = rest[len(rest) // 2]
                again = self._try(found, limits={name: f">={rest[0]},<={middle}"})
                if isinstance(again, Conflict) or self._drags_others(name, found, again):
                    rest = [version for version in rest if version > middle]
                else:
                    found, rest = again, [v for v in rest if v < Version(again[name])]
        self._keep_those_that_held(found)
        return found

    def _drags_others(self, name: str, before: Versions, after: Versions) -> bool:
        return any(before.get(other) != after.get(other) for other in self.freed if other != name)

    def _between(self, name: str, found: Versions) -> list[Version]:
        offered = self.offered(name)
        held = [version for version in offered if self._holds(name, str(version))]
        stated = stated_version(self.pins[name][0].specifier)
        top = held[-1] if held else stated
        return [v for v in offered if top and name in found and top < v < Version(found[name])]

    def _holds(self, name: str, version: str | None) -> bool:
        return version is None or all(r.specifier.contains(version, True) for r in self.pins[name])

    def _is_held(self, name: str) -> bool:
        return name not in self.freed and any(each.specifier for each in self.pins[name])

    def _without_freed(self, found: Versions) -> Versions:
        return {name: version for name, version in found.items() if name not in self.freed}

    def _try(
        self,
        prefer: Versions,
        only: Sequence[str] | None = None,
        limits: Mapping[str, str] | None = None,
    ) -> Versions | Conflict:
        names = [n for n in (self.pins if only is None else only) if n not in self.dropped]
        texts = [
            repinned(r, (limits or {}).get(n, "")) if n in self.freed else str(r)
            for n in names
            for r in self.pins[n]
        ]
        own = {}
        for name in self.freed:
            if held := [v for v in self.offered(name) if self._holds(name, str(v))]:
                own[name] = str(held[-1])
        return self.attempt(texts, {**own, **prefer})


def repinned(requirement: Requirement, specifier: str) -> str:
    changed = Requirement(str(requirement))
    changed.specifier = SpecifierSet(specifier)
    return str(changed)


def stated_version(specifier: SpecifierSet) -> Version | None:
    """The lowest version that it names."""
    named = (
        clause.version.removesuffix(".*")
        for clause in specifier
        if clause.operator not in ("!=", "===")
    )
    return min(map(Version, named), default=None)
