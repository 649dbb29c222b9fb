"""What must go from an environment, and come into it, for it to match a lock. Changes nothing."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.utils import canonicalize_version

from envgen.base import installed
from envgen.base import prefix as layout
from envgen.base.folders import any_length
from envgen.base.versions import minor
from envgen.bundle.changes import Change
from envgen.bundle.record import LockedTarget, Record
from envgen.bundle.runtime import HOOK
from envgen.catalog.packages import package_facts, pip_name
from envgen.environment.drift import INSTALLER_TOOLS, venv_python
from envgen.environment.needs import declared_by, needers
from envgen.target.values import CONDA_PREFIX, conda_name

# A package's manager, "pip" or "conda", and its name there.
Key = tuple[str, str]


@dataclass(frozen=True, eq=False)
class Held:
    """One installed copy of a package."""

    key: Key
    package: installed.Package

    @property
    def version(self) -> str:
        return self.package.versions[0]

    @cached_property
    def sizes(self) -> dict[str, str]:
        return installed.recorded_sizes(self.package)

    @property
    def files(self) -> Iterator[str]:
        """Its record too, and for an old egg that lists nothing, its modules."""
        package = self.package
        modules = (
            ()
            if self.sizes or self.key[0] == "conda"
            else installed.module_names(self.key[1], package)
        )
        yield from self.sizes
        for top in (package.record, *(f"{package.folder}{os.sep}{m}" for m in modules)):
            yield from (file for file in (top, f"{top}.py") if os.path.isfile(file))  # noqa: PTH113
            yield from (f"{at}{os.sep}{name}" for at, _, names in os.walk(top) for name in names)

    @property
    def is_whole(self) -> bool:
        paths = (path for path in self.sizes if not path.endswith(".pyc"))
        long = os.name == "nt"
        return all(os.path.lexists(any_length(Path(path)) if long else path) for path in paths)


@dataclass(frozen=True)
class Difference:
    incoming: frozenset[Key]
    outgoing: tuple[Held, ...]
    staying: tuple[Held, ...]
    changes: tuple[Change, ...]
    # As `add:` would spell them: the user's own that stay, and those that overwrote locked ones.
    by_hand: tuple[str, ...]
    harmful: tuple[str, ...]

    def names(self, manager: str) -> set[str]:
        return {name for own, name in self.incoming if own == manager}


def has_its_python(target: LockedTarget, prefix: Path) -> bool:
    if layout.is_conda(prefix):
        python = installed.conda_packages(prefix).get("python")
        version = python.versions[0] if python else None
    else:
        version = venv_python(prefix)
    return minor(version or "") == target.summary.python and layout.python_of(prefix).exists()


def difference(
    record: Record, target: LockedTarget, prefix: Path, once_locked: Collection[Key], *, exact: bool
) -> Difference:
    """`once_locked` are those that an earlier lock put there, which go with it."""
    wanted, held = _wanted(record, target, prefix), _held(prefix)
    locked = [each for each in held if _is_as_locked(each, wanted, target)]
    # Stock conda adds a setuptools of its own, which may be the very one that pip should have.
    twins = {("pip", pip_name(h.key[1])) for h in locked if h.key not in wanted}
    locked_names = {pip_name(name) for _, name in wanted}
    others = [each for each in held if each not in locked]
    replaced = [each for each in others if _takes_the_place_of(each, wanted, locked_names)]
    extra = [each for each in others if each not in replaced]
    overwritten = {other: _overwritten_by(other, locked) for other in others}
    harmful = [each for each in extra if overwritten[each] or _is_rival(each, wanted)]
    own = [each for each in extra if each not in harmful and not (exact or each.key in once_locked)]
    kept = _with_their_needs(own, extra, harmful, target)
    tools = [] if layout.is_conda(prefix) else [h for h in extra if h.key[1] in INSTALLER_TOOLS]
    broken = {each for each in locked if not each.is_whole}.union(*overwritten.values())
    # Two copies of one name share their files, so neither can be trusted.
    doubled = {pip_name(each.key[1]) for each in replaced}
    broken |= {each for each in locked if pip_name(each.key[1]) in doubled and _is_python(each)}
    staying = [each for each in (*locked, *kept, *tools) if each not in broken]
    there = {each.key for each in staying} | (twins - {("pip", pip_name(h.key[1])) for h in broken})
    incoming = frozenset(key for key in wanted if key not in there)
    outgoing = tuple(each for each in held if each not in staying)
    old = {each.key: each.version for each in outgoing}
    changes = tuple(
        Change(target.label, *key, old.get(key), wanted[key] if key in incoming else None)
        for key in sorted({*incoming, *old})
    )
    by_hand = (
        h for h in kept if h.key[1] not in (*INSTALLER_TOOLS, *package_facts().follow_python)
    )
    return Difference(
        incoming, outgoing, tuple(staying), changes, _spelled(by_hand), _spelled(iter(harmful))
    )


def _wanted(record: Record, target: LockedTarget, prefix: Path) -> dict[Key, str]:
    lock, conda = target.lock, layout.is_conda(prefix)
    wanted = {("pip", p.name): p.version for p in (lock.pip_after_conda if conda else lock.pip)}
    wanted |= {("conda", p.name): p.version for p in lock.conda if conda}
    return wanted | ({("pip", HOOK): hook} if (hook := target.hook_version(record)) else {})


def _held(prefix: Path) -> list[Held]:
    conda = [Held(("conda", n), p) for n, p in installed.conda_packages(prefix).items()]
    # conda's Python packages bring pip's kind of record too.
    condas = {os.path.dirname(path) for each in conda for path in each.sizes}  # noqa: PTH120
    condas |= {path for each in conda for path in each.sizes if path.endswith("-info")}
    pip = [Held(("pip", n), p) for n, p in installed.pip_records(prefix) if p.record not in condas]
    return [*conda, *pip]


def _is_as_locked(held: Held, wanted: dict[Key, str], target: LockedTarget) -> bool:
    manager, name = held.key
    if manager == "conda" and held.key in wanted:
        builds = (f"{p.name}-{p.version}-{p.build}.json" for p in target.lock.conda)
        return Path(held.package.record).name in builds
    is_tool = manager == "conda" and name in (*INSTALLER_TOOLS, "packaging")
    version = wanted.get(("pip", name) if is_tool else held.key)
    return bool(version) and canonicalize_version(version or "") == canonicalize_version(
        held.version
    )


def _is_python(held: Held) -> bool:
    return held.key[0] == "pip" or any("site-packages" in path for path in held.sizes)


def _takes_the_place_of(held: Held, wanted: dict[Key, str], names: Collection[str]) -> bool:
    """Names alone will not do: conda's `zstd` is a library, and pip's a module."""
    if held.key in wanted or not _is_python(held):
        return held.key in wanted
    name = pip_name(held.key[1])
    return ("pip", name) in wanted or (name in names and name in INSTALLER_TOOLS)


def _is_rival(held: Held, wanted: dict[Key, str]) -> bool:
    builds = package_facts().tensorflows
    return held.key[1] in builds and any(name in builds for _, name in wanted)


def _overwritten_by(other: Held, locked: Collection[Held]) -> set[Held]:
    """A file that the user edited is theirs to keep: only another package's counts."""

    def is_the_others(path: str, size: str) -> bool:
        file = any_length(Path(path))
        found = file.stat().st_size if file.is_file() and not path.endswith(".pyc") else None
        # Where no size was recorded, as in conda's records, any content counts.
        return found is not None and found != int(size if size.isdecimal() else 0)

    return {
        each
        for each in locked
        for path in each.sizes.keys() & other.sizes.keys()
        if is_the_others(path, each.sizes[path])
    }


def _with_their_needs(
    own: list[Held], extra: list[Held], harmful: list[Held], target: LockedTarget
) -> list[Held]:
    """What has left the lock stays, if one of the user's own packages needs it."""
    if not own or len(own) == len(extra):
        return own
    declared = declared_by({h.key[1]: h.package for h in extra if h.key[0] == "pip"})
    needed: set[Key] = {
        ("pip", name)
        for name in needers(declared.keys() & {h.key[1] for h in own}, declared, target)
    }
    waiting = [each for each in own if each.key[0] == "conda"]
    while waiting:
        names = {
            ("conda", conda_name(spec)) for spec in installed.conda_needs(waiting.pop().package)
        }
        waiting += [each for each in extra if each.key in names - needed]
        needed |= names
    return [each for each in extra if each in own or (each.key in needed and each not in harmful)]


def _spelled(packages: Iterator[Held]) -> tuple[str, ...]:
    return tuple(sorted({CONDA_PREFIX * (h.key[0] == "conda") + h.key[1] for h in packages}))
