"""What a package's folder says of itself. None of its code is run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from envgen.catalog.platforms import Platform
from envgen.errors import InputError
from envgen.project.facts import (
    Fact,
    LeftOut,
    NamesPackage,
    Needs,
    NeedsPython,
    NeedsUnknown,
    OptionalList,
)
from envgen.project.file import Reading, bounded, is_file
from envgen.project.optional import offered, selected
from envgen.project.readers import facts_in
from envgen.target.dependency import BUNDLE_PINS, Dependency

FILES = ("pyproject.toml", "setup.cfg", "setup.py")


@dataclass(frozen=True)
class Package:
    # Empty, or None, where only running its code could tell.
    name: str
    version: str | None
    # With the sources that the folder's own files give them. Paths are absolute.
    needs: tuple[Dependency, ...]
    # What each extra adds.
    extras: Mapping[str, tuple[Dependency, ...]]
    # The Pythons that it allows, as a specifier.
    python: str
    runs_setup_py: bool
    needs_unknown: bool


def is_package(folder: Path) -> bool:
    return is_file(folder / "pyproject.toml") or is_file(folder / "setup.py")


def package_facts_in(folder: Path, reading: Reading) -> Iterator[Fact]:
    for path in (folder / name for name in FILES):
        if is_file(path):
            yield from facts_in(reading.open(path))


def read_package(folder: Path, platform: Platform) -> Package:
    if not is_package(folder):
        raise InputError(
            f"{folder} is not a package: it has no pyproject.toml or setup.py",
            hint="check the path",
        )
    facts = bounded(package_facts_in(folder, Reading(platform)))
    named = [fact for fact in facts if isinstance(fact, NamesPackage)]
    required = [fact for fact in facts if not fact.only_with]
    needs = _needs(facts, [])
    return Package(
        name=next((canonicalize_name(each.text) for each in named if each.text), ""),
        version=next((each.version for each in named if each.version), None),
        needs=needs,
        extras={
            each.name: tuple(need for need in _needs(facts, [each]) if need not in needs)
            for each in offered(facts)
            if each.kind == "extra"
        },
        python=next((str(f.versions) for f in required if isinstance(f, NeedsPython)), ""),
        runs_setup_py=is_file(folder / "setup.py"),
        needs_unknown=any(
            isinstance(fact, NeedsUnknown) or (isinstance(fact, LeftOut) and fact.is_loss)
            for fact in required
        ),
    )


def _needs(facts: Sequence[Fact], lists: Sequence[OptionalList]) -> tuple[Dependency, ...]:
    taken = (f for f in selected(facts, lists) if isinstance(f, Needs) and not f.only_with)
    needs = (f.dependency for f in taken if not f.dependency.in_conda)
    return tuple(dict.fromkeys(need for need in needs if not need.name.startswith(BUNDLE_PINS)))
