"""Which package needs which."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from envgen.base.installed import Package
from envgen.bundle.record import LockedTarget
from envgen.errors import InputError
from envgen.target.values import may_apply

# Each pip package's own Requires-Dist lines.
Declared = Mapping[str, Sequence[str]]


def declared_by(packages: Mapping[str, Package]) -> dict[str, Sequence[str]]:
    found: dict[str, Sequence[str]] = {}
    for name, package in packages.items():
        with suppress(OSError, ValueError):
            found[name] = PathDistribution(Path(package.record)).requires or ()
    return found


def needers(roots: Iterable[str], declared: Declared, target: LockedTarget) -> dict[str, set[str]]:
    """Each package that these requirements lead to, with those that need it directly."""
    found: dict[str, set[str]] = {}
    queue: list[tuple[str | None, Requirement]] = [(None, Requirement(text)) for text in roots]
    seen: set[tuple[str, str]] = set()
    while queue:
        by, wanted = queue.pop()
        name = str(canonicalize_name(wanted.name))
        found.setdefault(name, set()).update([by] if by and by != name else [])
        for extra in {(name, extra) for extra in ("", *wanted.extras)} - seen:
            seen.add(extra)
            queue += [(name, need) for need in _needs(declared.get(name, ()), extra[1], target)]
    return found


def _needs(lines: Sequence[str], extra: str, target: LockedTarget) -> list[Requirement]:
    found = []
    for line in lines:
        # Old packages have lines that no tool reads today.
        with suppress(ValueError, InputError):
            need = Requirement(line)
            if may_apply(need, target.platform, target.summary.python, extra):
                found.append(need)
    return found
