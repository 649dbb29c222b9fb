"""The package-level difference between two locks."""

from __future__ import annotations

from dataclasses import dataclass

from envgen.bundle.record import LockedTarget, Record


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
            if was != now:
                # A build is noise, unless it is all that changed.
                shown = 2 if was and now and was[0] == now[0] else 1
                old_text, new_text = (" ".join(v[:shown]) if v else None for v in (was, now))
                changes.append(Change(label, *key, old_text, new_text))
    return tuple(changes)


def _packages(target: LockedTarget | None) -> dict[tuple[str, str], tuple[str, ...]]:
    if target is None:
        return {}
    conda = {("conda", p.name): (p.version, p.build) for p in target.lock.conda}
    return {**conda, **{("pip", p.name): (p.version,) for p in target.lock.pip_after_conda}}
