"""Make one entry of all the lines that name a package."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from envgen.catalog.packages import package_facts, pip_name
from envgen.project import ranges
from envgen.project.adoption import Relaxed
from envgen.project.readers.sources import with_source
from envgen.target.dependency import Dependency, FromGit, FromIndex


def merged(dependencies: Iterable[Dependency]) -> tuple[list[Dependency], list[Relaxed]]:
    """Where two lines contradict each other, the first holds."""
    dependencies = list(dependencies)
    sources = {d.name: d for d in dependencies[::-1] if d.name and _has_own_source(d)}
    found: dict[object, Dependency] = {}
    relaxed = []
    for each in dependencies:
        if each.name in sources and not _has_own_source(each):
            placed = sources[each.name]
            each = placed if each.in_conda else with_source(each, placed)
        key = (each.name or each.source, each.in_conda, each.marker)
        first = found.setdefault(key, each)
        if both := combined(first, each):
            found[key] = both
        else:
            why = f"it contradicts {first.origin}"
            relaxed.append(Relaxed(each.name, str(each), str(first), why))
    kept, rivals = _without_rivals(list(found.values()))
    return kept, [*relaxed, *rivals]


def combined(first: Dependency, second: Dependency) -> Dependency | None:
    """What satisfies both, in the first's terms. None when nothing does."""
    if first.in_conda == second.in_conda:
        first = replace(first, extras=tuple(sorted({*first.extras, *second.extras})))
    if first.is_direct and second.is_direct:
        return first if first.source == second.source else None
    if first.is_direct or not second.specifier:
        return first
    ours, theirs = versions_of(first), versions_of(second)
    if ours is None or theirs is None or first == second:
        return first
    if first.specifier and (ours & theirs).is_unsatisfiable():
        return None
    if _is_pinned(first):
        return first
    if _is_pinned(second) or not first.specifier:
        is_same_manager = first.in_conda == second.in_conda
        return replace(first, specifier=second.specifier if is_same_manager else _as_pin(theirs))
    return replace(
        first, specifier=ranges.to_conda(ours & theirs) if first.in_conda else str(ours & theirs)
    )


def as_locked(listed: Dependency, locks: Sequence[Dependency]) -> Dependency | None:
    """At the version and source of the first lock that it allows. None if it allows none."""
    for lock in locks:
        if lock.is_direct and not listed.is_direct:
            return listed if listed.in_conda else with_source(listed, lock)
        ours, theirs = listed.source, lock.source
        if isinstance(ours, FromGit) and isinstance(theirs, FromGit):
            is_same = ours.url.removesuffix(".git") == theirs.url.removesuffix(".git")
            # A commit that the list names is newer word than the lock's.
            is_commit = re.fullmatch(r"[0-9a-f]{7,40}", ours.reference or "")
            return replace(listed, source=theirs) if is_same and not is_commit else listed
        if both := listed if listed.is_direct else combined(listed, replace(lock, extras=())):
            takes_index = ours == FromIndex() and isinstance(theirs, FromIndex)
            return replace(both, source=theirs) if takes_index else both
    return None


def versions_of(dependency: Dependency) -> SpecifierSet | None:
    """None for a range of conda's that pip cannot say."""
    if dependency.in_conda:
        return ranges.from_conda(dependency.specifier.strip())
    return SpecifierSet(dependency.specifier)


def name_on_pip(dependency: Dependency) -> str:
    return pip_name(dependency.name) if dependency.in_conda else dependency.name


def _has_own_source(dependency: Dependency) -> bool:
    return not dependency.in_conda and dependency.source != FromIndex()


def _is_pinned(dependency: Dependency) -> bool:
    exact = r"==?\d+\.\d+\.[\w.]+|==[\w.]+" if dependency.in_conda else r"==[\w.+!]+"
    return bool(re.fullmatch(exact, dependency.specifier))


def _as_pin(versions: SpecifierSet) -> str:
    """In a form that conda and pip both read. conda's =1.5.3 is that one release to people."""
    return re.sub(r"^(==\d+\.\d+\.\d+)\.\*$", r"\1", str(versions))


def _without_rivals(dependencies: list[Dependency]) -> tuple[list[Dependency], list[Relaxed]]:
    """Builds that install the same files overwrite each other, so the fullest alone is kept."""
    listed = {each.name for each in dependencies if each.source == FromIndex() and not each.marker}
    beaten: dict[str, str] = {}
    for rivals in package_facts().same_files:
        present = [name for name in rivals if name in listed]
        beaten |= dict.fromkeys(present[1:], present[0] if present else "")
    gone = [each for each in dependencies if each.name in beaten and not each.in_conda]
    why = "{} installs the same files"
    return (
        [each for each in dependencies if each not in gone],
        [Relaxed(each.name, str(each), None, why.format(beaten[each.name])) for each in gone],
    )
