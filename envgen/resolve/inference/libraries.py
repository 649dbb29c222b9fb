"""Which releases of NumPy, SciPy, pandas, scikit-learn and Pillow have what the code uses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from envgen.base.days import days_after
from envgen.catalog import names
from envgen.pycode.facts import Use
from envgen.resolve.inference.ballot import Ballot, Fault, Need
from envgen.resolve.inference.evidence import Day, Evidence

LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "pillow")


@dataclass(frozen=True)
class Bound:
    """One end of the releases that serve the code."""

    specifier: str
    # The last or the first day on which the newest release was within it.
    day: Day


@dataclass(frozen=True)
class Window:
    library: str
    lower: Bound | None
    upper: Bound | None
    # What no release within it serves.
    faults: tuple[Fault, ...]


def windows(evidence: Evidence) -> Iterator[Window]:
    # An old release of one library holds back the whole project, not only the files that use it.
    whole = sum(file.standing.weight for file in evidence.central)
    for library in LIBRARIES:
        needs = [
            Need(f"uses {names.label(use)}", partial(_objection, library, use), sites)
            for use, sites in evidence.uses_of([library])
        ]
        if needs:
            yield _window(library, Ballot(needs, names.releases(library), whole), evidence.day)


def within_windows(day: Day | None, found: Sequence[Window]) -> Day | None:
    """Code that uses a name was written while the name existed, whenever it was last touched."""
    ends = [each.upper.day for each in found if each.upper]
    starts = [each.lower.day for each in found if each.lower]
    latest = min([day, *ends] if day else ends, key=lambda each: each.day, default=None)
    return max([latest, *starts], key=lambda each: each.day) if latest else None


def _objection(library: str, use: Use, release: str) -> str | None:
    return names.objection(use, names.Versions(others={library: release}))


def _window(library: str, ballot: Ballot[str], day: Day | None) -> Window:
    releases, losses = list(ballot.options), ballot.losses
    existing = [r for r in releases if not day or names.released(library, r) <= day.day]
    aim = max(len(existing) - 1, 0)
    best = ballot.winner(
        lambda release: (abs(releases.index(release) - aim),),
        lambda one, other: abs(releases.index(one) - releases.index(other)),
    )
    worse = [at for at, release in enumerate(releases) if losses[release] > losses[best]]
    before = [at for at in worse if at < releases.index(best)]
    after = [at for at in worse if at > releases.index(best)]

    def bound(specifier: str, on: str, outside: str) -> Bound:
        fault = ballot.lost(outside, best) or ballot.faults(outside)[0]
        return Bound(specifier, Day(on, fault.site.where, fault.what))

    lower = upper = None
    if before:
        first = releases[before[-1] + 1]
        lower = bound(f">={first}", names.released(library, first), releases[before[-1]])
    if after:
        gone = releases[after[0]]
        upper = bound(f"<{gone}", days_after(names.released(library, gone), -1), gone)
    return Window(library, lower, upper, tuple(ballot.faults(best)))
