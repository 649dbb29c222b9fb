"""The one comparison of an environment with a lock, for `check`, `sync` and `run`.

It reads files, and runs and changes nothing.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_version

from envgen.base import installed
from envgen.base import prefix as layout
from envgen.base.versions import minor
from envgen.bundle.changes import Change
from envgen.bundle.receipt import read_receipt
from envgen.bundle.record import LockedTarget, Record
from envgen.bundle.runtime import HOOK
from envgen.catalog.packages import package_facts, pip_name
from envgen.environment.held import Damage, Held, Key, held_in, status_of
from envgen.environment.needs import declared_by, needers
from envgen.environment.origin import has_locked_origin, is_outdated
from envgen.environment.registry import is_moved
from envgen.target.dependency import CONDA_PREFIX
from envgen.target.values import conda_name

INSTALLER_TOOLS = {"pip", "setuptools", "wheel"}
# The packages that envgen put there, each with its version, or with "" where that is not known.
Provided = Mapping[Key, str]


@dataclass(frozen=True)
class Difference:
    """What must go from the environment, and come into it."""

    # Why changing packages will not do, as the end of a sentence about the environment.
    rebuild: str | None
    # With their locked versions.
    incoming: Mapping[Key, str]
    outgoing: tuple[Held, ...]
    staying: tuple[Held, ...]
    # Among the outgoing: those that stand where a locked package should, and those of them that
    # the user put there.
    usurpers: tuple[Held, ...]
    replaced_by_hand: tuple[Held, ...]
    # Also among them: locked packages whose files are damaged, or were overwritten by another.
    damaged: Mapping[Held, Mapping[str, Damage]]
    overwritten: Mapping[Held, Held]
    # The user's own packages that stay, and the files of any package that the user has changed.
    by_hand: tuple[Held, ...]
    edited: Mapping[str, Held]
    # What envgen will have put there, once the change is made.
    provided: Provided

    @property
    def is_behind(self) -> bool:
        return bool(self.rebuild or self.incoming or self.outgoing)

    def names(self, manager: str) -> set[str]:
        return {name for own, name in self.incoming if own == manager}

    def changes(self, label: str | None) -> tuple[Change, ...]:
        old = {each.key: each.version for each in self.outgoing}
        keys = sorted({*self.incoming, *old})
        return tuple(Change(label, *key, old.get(key), self.incoming.get(key)) for key in keys)


def spelled(key: Key) -> str:
    """As `add:` would."""
    return CONDA_PREFIX + key[1] if key[0] == "conda" else key[1]


def locked_versions(record: Record, target: LockedTarget, *, conda: bool) -> dict[Key, str]:
    lock = target.lock
    wanted = {("pip", p.name): p.version for p in (lock.pip_after_conda if conda else lock.pip)}
    wanted |= {("conda", p.name): p.version for p in lock.conda if conda}
    return wanted | ({("pip", HOOK): hook} if (hook := target.hook_version(record)) else {})


def difference(
    bundle: Path,
    record: Record,
    target: LockedTarget,
    prefix: Path,
    *,
    exact: bool = False,
    unwanted: Collection[Key] = (),
) -> Difference:
    """The user's packages and edits stay, unless `exact` or `unwanted` says otherwise."""
    wanted = locked_versions(record, target, conda=layout.is_conda(prefix))
    held, once = held_in(prefix), _provided_before(prefix, wanted)
    locked = [each for each in held if _is_as_locked(each, wanted, target, bundle)]
    others = [each for each in held if each not in locked]
    usurpers = [each for each in others if _takes_a_locked_place(each, wanted, target)]
    extra = [each for each in others if each not in usurpers]
    own = [h for h in extra if not exact and h.key not in once and h.key not in unwanted]
    kept = _with_their_needs(own, extra, target)
    tools = [] if layout.is_conda(prefix) else [h for h in extra if h.name in INSTALLER_TOOLS]

    damage = {each: _own_damage(each, held) for each in (*locked, *others) if each not in kept}
    # Changed settings, and lines added to a file, such as a certificate, are there on purpose.
    harmless = set() if exact else {"lengthened", "changed"}
    damaged = {each: damage[each] for each in locked if {*damage[each].values()} - harmless}
    overwritten = {each: by for by in others for each in locked if _was_overwritten(each, by)}
    broken = {*damaged, *overwritten}

    staying = [each for each in dict.fromkeys((*locked, *kept, *tools)) if each not in broken]
    there = {each.key for each in staying}
    # Stock conda adds a setuptools of its own, which may be the very one that pip should have.
    there |= {("pip", h.name) for h in staying if h in locked and h.key not in wanted}
    incoming = {key: version for key, version in wanted.items() if key not in there}
    unnamed = (*INSTALLER_TOOLS, *package_facts().follow_python)
    return Difference(
        rebuild=_reason_to_rebuild(target, prefix),
        incoming=incoming,
        outgoing=tuple(each for each in held if each not in staying),
        staying=tuple(staying),
        usurpers=tuple(usurpers),
        replaced_by_hand=tuple(each for each in usurpers if _is_by_hand(each, once)),
        damaged=damaged,
        overwritten=overwritten,
        by_hand=tuple(each for each in kept if each.name not in unnamed),
        edited={
            path: each
            for each, files in damage.items()
            for path, kind in files.items()
            if kind in ("shortened", "lengthened", "changed")
        },
        # What the user had installed before the lock came to hold it is still theirs.
        provided={k: v for k, v in wanted.items() if k in once or k not in {h.key for h in locked}},
    )


def _provided_before(prefix: Path, wanted: Mapping[Key, str]) -> Provided:
    if (receipt := read_receipt(prefix)) is None:
        return dict.fromkeys(wanted, "")
    keys = [*(("pip", n) for n in (*receipt.pip, HOOK)), *(("conda", n) for n in receipt.conda)]
    provided = {key: receipt.versions.get(spelled(key), "") for key in keys}
    # A package that has left the lock, and that the user has since chosen a version of, is theirs.
    held = installed.pip_packages(prefix)
    return {
        (manager, name): version
        for (manager, name), version in provided.items()
        if (manager, name) in wanted
        or not (manager == "pip" and version and name in held)
        or _is_same_version(version, held[name].versions[0])
    }


def _is_by_hand(held: Held, once: Provided) -> bool:
    version = once.get(held.key)
    return version is None or (version != "" and not _is_same_version(version, held.version))


def _is_same_version(one: str, other: str) -> bool:
    return canonicalize_version(one) == canonicalize_version(other)


def _reason_to_rebuild(target: LockedTarget, prefix: Path) -> str | None:
    if is_moved(prefix):
        return "was moved or copied, and its programs hold the old path"
    version, python = python_in(prefix), layout.python_of(prefix)
    if version and version != target.summary.python:
        return f"has Python {version}, and the lock has {target.summary.python}"
    if not version or (python.parent.exists() and not python.exists()):
        return "has lost its Python"
    return None


def python_in(prefix: Path) -> str | None:
    """As in 3.12."""
    if layout.is_conda(prefix):
        python = installed.conda_packages(prefix).get("python")
        return minor(python.versions[0]) if python else None
    text = (prefix / "pyvenv.cfg").read_text(encoding="utf-8", errors="replace")
    match = re.search(r"(?m)^version(?:_info)? *= *([\d.]+)", text)
    return minor(match[1]) if match else None


def _is_as_locked(
    held: Held, wanted: Mapping[Key, str], target: LockedTarget, bundle: Path
) -> bool:
    if held.in_conda and held.key in wanted:
        builds = (f"{p.name}-{p.version}-{p.build}.json" for p in target.lock.conda)
        return held.record.name in builds
    is_tool = held.in_conda and held.name in (*INSTALLER_TOOLS, "packaging")
    if not (version := wanted.get(("pip", held.name) if is_tool else held.key)):
        return False
    package = next((each for each in target.lock.pip if each.name == held.name), None)
    if package and not is_tool and not has_locked_origin(held, package, bundle):
        return False
    # A folder or a commit says its version only when it is built.
    if package and not package.files:
        return not is_outdated(held)
    return _is_same_version(version, held.version)


def _takes_a_locked_place(held: Held, wanted: Mapping[Key, str], target: LockedTarget) -> bool:
    """Names alone will not do: conda's `zstd` is a library, and pip's a module."""
    if held.key in wanted or not held.is_python:
        return held.key in wanted
    name, builds = pip_name(held.name), package_facts().tensorflows
    from_conda = {pip_name(each) for manager, each in wanted if manager == "conda"}
    is_another_build = name in builds and any(each in builds for _, each in wanted)
    is_condas = name in from_conda and name in target.lock.conda_python_packages
    return ("pip", name) in wanted or is_condas or is_another_build


def _own_damage(each: Held, held: Collection[Held]) -> dict[str, Damage]:
    """Two packages may ship one file, and then it can be only one's."""

    def is_anothers(path: str) -> bool:
        status = status_of(path)
        sizes = (other.sizes.get(path) for other in held if other is not each)
        return status is not None and any(size in ("", str(status.st_size)) for size in sizes)

    return {path: kind for path, kind in each.damage.items() if not is_anothers(path)}


def _was_overwritten(locked: Held, other: Held) -> bool:
    builds = package_facts().tensorflows
    names = {pip_name(each.name) if each.is_python else each.key for each in (locked, other)}
    if len(names) == 1 or names <= set(builds):
        return True  # Two copies of one package share their files, so neither can be trusted.
    for path in locked.sizes.keys() & other.sizes.keys():
        status, recorded = status_of(path), locked.sizes[path]
        if status is None or path.endswith(".pyc") or other.installed_at < locked.installed_at:
            continue
        # Where no size was recorded, any content counts.
        if status.st_size != (int(recorded) if recorded.isdecimal() else 0):
            return True
    return False


def _with_their_needs(own: list[Held], extra: list[Held], target: LockedTarget) -> list[Held]:
    """What has left the lock stays, if one of the user's own packages needs it."""
    if not own or len(own) == len(extra):
        return own
    declared = declared_by({h.name: h.package for h in extra if not h.in_conda})
    roots = declared.keys() & {h.name for h in own}
    needed: set[Key] = {("pip", name) for name in needers(roots, declared, target)}
    waiting = [each for each in own if each.in_conda]
    while waiting:
        specs = installed.conda_needs(waiting.pop().package)
        names = {("conda", conda_name(spec)) for spec in specs}
        waiting += [each for each in extra if each.key in names - needed]
        needed |= names
    return [each for each in extra if each in own or each.key in needed]
