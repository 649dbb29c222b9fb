"""`envgen list`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from envgen.base import prefix as layout
from envgen.base.installed import pip_packages
from envgen.base.network import read_network
from envgen.bundle.changes import source_text
from envgen.bundle.finding import is_bundle
from envgen.bundle.open import named_target, open_bundle
from envgen.bundle.receipt import read_receipt
from envgen.bundle.record import LockedTarget
from envgen.bundle.rows import source_json
from envgen.catalog.stacks import BACKENDS
from envgen.environment import registry
from envgen.environment.location import environment_folders, listed_environments
from envgen.environment.needs import Declared, declared_by, needers
from envgen.environment.options import EnvironmentOptions
from envgen.environment.place import is_from_a_bundle
from envgen.errors import EnvgenError
from envgen.index.locked import requires_of
from envgen.index.releases import PackageIndex
from envgen.model.lock import PipPackage
from envgen.report import Reporter
from envgen.resolve.held import plans_for
from envgen.solve.requests import stack_requirements
from envgen.target.values import conda_name, package_name

YOU = "you"


@dataclass(frozen=True)
class ListedPackage:
    name: str
    version: str
    manager: str
    target: str | None
    # "you", the stack, the front ends, or the packages that need it. Empty where that is unknown.
    asked_by: tuple[str, ...]
    # For a pip package that is not from the usual index: as the lock stores it, and in words.
    source: Mapping[str, Any] | None = None
    source_text: str = ""

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "version": self.version,
            "from": self.manager,
            "target": self.target,
            "asked_by": list(self.asked_by),
            **({"source": self.source} if self.source else {}),
        }


@dataclass(frozen=True)
class ListedEnvironment:
    prefix: Path
    # None where it is gone, or was never recorded.
    bundle: Path | None
    bytes: int

    def to_json(self) -> dict[str, Any]:
        bundle = self.bundle and str(self.bundle)
        return {"prefix": str(self.prefix), "bundle": bundle, "bytes": self.bytes}


def list_packages(
    bundle: Path, options: EnvironmentOptions, reporter: Reporter
) -> list[ListedPackage]:
    manifest, record = open_bundle(bundle)
    targets = [named_target(record, options.label)] if options.label else record.targets
    own = (Path(pointer.prefix) for pointer in registry.pointers_of(bundle))
    prefix = options.prefix or next(own, None)
    roots: dict[str | None, dict[str, str]] = {}
    # envgen.yml may have been edited into something that no longer fits.
    with suppress(EnvgenError):
        for plan in plans_for(manifest, record):
            ends = [name for name in plan.spec.front_ends if name != "python"]
            stack, others = (
                f"envgen, for {plan.stack.name}",
                " and ".join(ends) or "an added package",
            )
            conda = map(conda_name, (*plan.needs.conda, *plan.needs.conda_wishes))
            needs = (*plan.needs.pip, *plan.needs.wishes, *conda)
            roots[plan.spec.label] = dict.fromkeys(needs, others)
            roots[plan.spec.label] |= dict.fromkeys(stack_requirements(plan), stack)
    found = [row for t in targets for row in _packages(t, roots.get(t.label, {}), prefix)]
    if any(not row.asked_by for row in found):
        reporter.notice("Where a package's index could not be read, who needs it is left blank.")
    return found


def _packages(
    target: LockedTarget, roots: dict[str, str], prefix: Path | None
) -> Iterator[ListedPackage]:
    lock, spec = target.lock, target.spec
    stack = f"envgen, for {BACKENDS[target.summary.backend]}"
    roots = {target.summary.distribution: stack, "python": stack, "pip": stack, **roots}
    own = {package_name(text): who for text, who in roots.items()}
    own |= dict.fromkeys(map(target.lock_name, spec.dependencies), YOU)
    added = [replace(d, name=target.lock_name(d)) for d in spec.dependencies if not d.in_conda]
    declared = _declared(target, prefix)
    by_pip = needers(
        [*roots, *(str(d.requirement) for d in added if d.name), *lock.pip_versions],
        declared,
        target,
    )
    is_known = declared.keys() >= lock.pip_versions.keys()
    by_conda: dict[str, set[str]] = {}
    for needer in lock.conda:
        for need in needer.depends:
            by_conda.setdefault(conda_name(need), set()).add(needer.name)
    rows = [("pip", p.name, p.version, by_pip[p.name]) for p in lock.pip_after_conda]
    rows += [("conda", p.name, p.version, by_conda.get(p.name, set())) for p in lock.conda]
    by_name = {package.name: package for package in lock.pip}
    for manager, name, version, by in sorted(
        rows, key=lambda row: (own.get(row[1]) != YOU, row[1])
    ):
        # What nothing declares is there for a need that the matrices know of.
        unstated = ["envgen"] if is_known or manager == "conda" else []
        asked_by = [own[name]] if name in own else sorted(by) or unstated
        row = ListedPackage(name, version, manager, target.label, tuple(asked_by))
        if manager == "pip" and not (package := by_name[name]).is_from_usual_index:
            row = replace(row, source=source_json(package.source), source_text=source_text(package))
        yield row


def _declared(target: LockedTarget, prefix: Path | None) -> Declared:
    """From the environment where it has the locked version, and else from the index."""
    versions, held = target.lock.pip_versions, pip_packages(prefix) if prefix else {}
    declared = declared_by({n: p for n, p in held.items() if [versions.get(n)] == p.versions})
    declared |= {package.name: package.requires for package in target.lock.pip if package.is_direct}
    return declared | _from_the_index([p for p in target.lock.pip if p.name not in declared])


def _from_the_index(packages: Sequence[PipPackage]) -> dict[str, Sequence[str]]:
    projects, unreadable = PackageIndex(read_network()), set[str | None]()

    def requires(package: PipPackage) -> Sequence[str] | None:
        # One unanswered request is wait enough.
        try:
            return None if package.index in unreadable else requires_of(package, projects)
        except EnvgenError:
            unreadable.add(package.index)
            return None

    with ThreadPoolExecutor(8) as pool:
        found = zip(packages, pool.map(requires, packages), strict=True)
        return {package.name: lines for package, lines in found if lines is not None}


def list_environments() -> list[ListedEnvironment]:
    """Those of the first release too, which remembered none."""
    pointed = [Path(pointer.prefix) for pointer in registry.pointers()]
    found = []
    venvs = [prefix for folder in environment_folders(venv=True) for prefix in folder.glob("*")]
    for prefix in sorted({each.resolve() for each in (*pointed, *listed_environments(), *venvs)}):
        if layout.is_environment(prefix) and is_from_a_bundle(prefix, None):
            receipt = read_receipt(prefix)
            bundle = Path(receipt.bundle) if receipt else None
            is_there = bundle and is_bundle(bundle) and not registry.other_owner(prefix, bundle)
            found.append(ListedEnvironment(prefix, bundle if is_there else None, _size(prefix)))
    return found


def _size(prefix: Path) -> int:
    """Files that it shares with a cache, or with another environment, count in full."""
    total = 0
    for folder, _, names in os.walk(prefix):
        for name in names:
            with suppress(OSError):
                total += os.lstat(f"{folder}{os.sep}{name}").st_size
    return total
