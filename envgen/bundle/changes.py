"""The package-level difference between two locks."""

from __future__ import annotations

from dataclasses import dataclass

from envgen.bundle.record import LockedTarget, Record
from envgen.model.lock import PipPackage
from envgen.target.dependency import FromGit, FromIndex, FromPath, FromUrl


@dataclass(frozen=True)
class Change:
    target: str | None
    manager: str
    name: str
    old: str | None
    new: str | None

    def to_json(self) -> dict[str, str | None]:
        return {
            "target": self.target,
            "manager": self.manager,
            "name": self.name,
            "old": self.old,
            "new": self.new,
        }


def changes_between(old: Record, new: Record) -> tuple[Change, ...]:
    changes = []
    for label in dict.fromkeys(target.label for target in (*new.targets, *old.targets)):
        before, after = _packages(old.target(label)), _packages(new.target(label))
        for key in sorted(before.keys() | after.keys()):
            was, now = before.get(key), after.get(key)
            if was == now:
                continue
            # A conda build is noise, unless it is all that changed. Another source never is.
            is_detailed = bool(was and now and (key[0] == "pip" or was[0] == now[0]))
            changes.append(Change(label, *key, _text(was, is_detailed), _text(now, is_detailed)))
    return tuple(changes)


def source_text(package: PipPackage) -> str:
    """Where it comes from, for people. Empty for the user's usual index."""
    match package.source:
        case FromGit(url):
            return f"git {url}@{(package.commit or '')[:12]}"
        case FromPath(path, editable) if not package.files:
            return f"-e {path}" if editable else path
        case FromPath(place) | FromUrl(place):
            return f"{place.partition('#sha256=')[0]}, sha256 {package.files[0].sha256[:12]}"
        case FromIndex(str(name)):
            return f"index {name}"
    return ""


def _text(state: tuple[str, str] | None, is_detailed: bool) -> str | None:
    if state is None:
        return None
    return " ".join(state).strip() if is_detailed else state[0]


def _packages(target: LockedTarget | None) -> dict[tuple[str, str], tuple[str, str]]:
    """Each package's version, and its build or source."""
    if target is None:
        return {}
    packages = {("conda", p.name): (p.version, p.build) for p in target.lock.conda}
    for package in target.lock.pip_after_conda:
        source = source_text(package)
        packages["pip", package.name] = (package.version, f"({source})" if source else "")
    return packages
