"""The comparison of an environment with its lock, in words."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from envgen.base.installed import shadows
from envgen.base.wording import listing, quoted
from envgen.bundle.finding import command_for
from envgen.catalog.packages import cuda_part, package_facts, pip_name
from envgen.environment.difference import Difference, spelled
from envgen.environment.held import Held
from envgen.environment.origin import as_dependency, is_outdated, origin_of
from envgen.findings import Finding
from envgen.report import Reporter

_DAMAGE = {
    "gone": "has lost",
    "emptied": "has an empty",
    "shortened": "has a shortened",
    "lengthened": "has an edited",
    "changed": "has a changed",
}


def drift_findings(found: Difference, bundle: Path, prefix: Path, sync: str) -> list[Finding]:
    """An error is what the command `sync` would change, and a warning what it would keep."""
    faults = [
        Finding(code, "error", evidence, cause, sync)
        for code, evidence, cause in sorted(faults_in(found, prefix), key=lambda fault: fault[1])
    ]
    locked = {
        h.name: h.package for h in found.staying if not h.in_conda and h.key in found.provided
    }
    hidden = "PYTHONPATH puts another copy of a locked package before the environment's"
    unhide = "take its folder off PYTHONPATH, wherever that variable is set"
    faults += [
        Finding("package-shadowed", "error", f"{name}: {copy}", hidden, unhide)
        for name, copy in shadows(locked)
    ]
    return [*faults, *_kept(found, bundle, prefix, f"{sync} --exact")]


def faults_in(found: Difference, prefix: Path) -> Iterator[tuple[str, str, str]]:
    """The code, the evidence and the cause of each."""
    if found.rebuild:
        yield "package-changed", f"{prefix} {found.rebuild}", "the environment must be rebuilt"
    going = {each.key for each in found.outgoing}
    for key, version in found.incoming.items():
        if key not in going:
            yield "package-missing", f"{key[1]} {version}", "a locked package is not installed"
    for each in found.outgoing:
        if each in found.overwritten:
            other = found.overwritten[each]
            evidence = f"{each.name} was overwritten by {other.name} {other.version}"
            yield "package-damaged", evidence, "files of a locked package are another package's"
        elif each in found.damaged:
            (path, kind), *rest = found.damaged[each].items()
            evidence = f"{each.name} {_DAMAGE[kind]} {os.path.relpath(path, prefix.resolve())}"
            evidence += f" and {len(rest)} more" if rest else ""
            yield "package-damaged", evidence, "files of a locked package are gone or damaged"
        elif each.key in found.incoming:
            evidence = _replacement(each, found.incoming[each.key])
            yield "package-changed", evidence, "a package was replaced"
        else:
            cause = "stands in for a locked one" if each in found.usurpers else "has left the lock"
            yield "package-extra", f"{each.name} {each.version}", f"an installed package {cause}"


def _replacement(held: Held, locked: str) -> str:
    if is_outdated(held):
        return f"{held.name} was built before its folder last changed"
    if origin := origin_of(held):
        return f"{held.name} is {held.version} from {origin['url']}, which is not what is locked"
    if held.version == locked:
        return f"{held.name} is {held.version}, but not the build that is locked"
    return f"{held.name} is {held.version}, and the lock has {locked}"


def _kept(found: Difference, bundle: Path, prefix: Path, exact: str) -> Iterator[Finding]:
    for each in found.by_hand:
        cause, fix = "an installed package is not in the lock", exact
        if each.name in package_facts().conda_cuda or cuda_part(pip_name(each.name)):
            cause = "a CUDA library that is not in the lock may be loaded before the locked one"
        else:
            fix = f"{how_to_add(each, bundle)}; else {exact}"
        yield Finding("package-extra", "warning", f"{each.name} {each.version}", cause, fix)
    for path, each in found.edited.items():
        if each in found.staying:
            evidence = f"{each.name}: {os.path.relpath(path, prefix.resolve())}"
            cause = "a file of a locked package was edited"
            yield Finding("package-edited", "warning", evidence, cause, exact)


def how_to_add(held: Held, bundle: Path) -> str:
    """A name alone is never enough: on the usual index it may be a stranger's."""
    if words := as_dependency(held):
        return f"to lock it, run `{command_for('add', bundle, *map(quoted, words))}`"
    exact = f"{spelled(held.key)}{'=' if held.in_conda else '=='}{held.version}"
    source = "conda-forge" if held.in_conda else "your usual index"
    return f"if {held.name} came from {source}, `{command_for('add', bundle, exact)}` locks it"


def with_versions(packages: Sequence[Held]) -> str:
    return listing(f"{spelled(each.key)} {each.version}" for each in packages)


def tell_of_users_packages(found: Difference, bundle: Path, reporter: Reporter) -> None:
    """What a change is about to do to them."""
    if found.replaced_by_hand:
        reporter.warning(
            f"Replacing {with_versions(found.replaced_by_hand)}, installed by hand, with what is "
            "locked."
        )
    for locked, other in found.overwritten.items():
        if other in found.staying:
            reporter.warning(
                f"{other.name} overwrote files of {locked.name}, which gets its own back. "
                f"{other.name} stays, and may need them."
            )
    if found.by_hand:
        names = listing(sorted(spelled(each.key) for each in found.by_hand))
        reporter.notice(
            f"Keeping {names}, installed by hand: {how_to_add(found.by_hand[0], bundle)}. "
            f"To remove them, run `{command_for('sync', bundle, '--exact')}`."
        )
    if kept := [path for path, each in found.edited.items() if each in found.staying]:
        more = f" and {len(kept) - 1} more" if kept[1:] else ""
        reporter.notice(f"Keeping your edit of {kept[0]}{more}.")
