"""conda-meta/pinned: conda does not see pip's packages, and would install others over them."""

from __future__ import annotations

from collections.abc import Iterator
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from envgen.base.installed import pip_packages
from envgen.bundle.record import LockedTarget
from envgen.catalog.load import load_catalog
from envgen.catalog.packages import cuda_part, package_facts

PINNED = "conda-meta/pinned"


def write_pinned(target: LockedTarget, prefix: Path) -> None:
    # No comment says who wrote it: micromamba would take that for a pin.
    text = "".join(f"{line}\n" for line in _pins(target, prefix))
    (prefix / PINNED).write_text(text, encoding="utf-8")


def _pins(target: LockedTarget, prefix: Path) -> Iterator[str]:
    summary, lock, facts = target.summary, target.lock, package_facts()
    yield f"python {summary.python}.*"
    yield from (f"{n} =={v}" for n, v in lock.conda_versions.items() if n in facts.conda_cuda)
    limits: dict[str, list[str]] = {summary.backend: [f"=={summary.version}"]}
    if summary.keras_package:
        limits[summary.keras_package] = [f"=={summary.keras}"]
    for need in _needs(target, prefix):
        name = str(canonicalize_name(need.name))
        if name in lock.pip_versions and not cuda_part(name) and not name.startswith("nvidia-"):
            limits.setdefault(name, []).extend(_bounds(need))
    conda_names = {pip: conda for conda, pip in facts.pip_names.items()}
    for name, bounds in sorted(limits.items()):
        # conda-forge keeps the underscore of some names.
        for spelling in (
            [conda_names[name]] if name in conda_names else sorted({name, name.replace("-", "_")})
        ):
            if bounds:
                yield f"{spelling} {','.join(dict.fromkeys(bounds))}"


def _needs(target: LockedTarget, prefix: Path) -> Iterator[Requirement]:
    """The stack's own caps, and those that its TensorFlow declares."""
    stack = load_catalog().stack(target.summary.stack_id)
    yield from map(Requirement, stack.requires if stack else ())
    machine = {**target.spec.runs_on.markers, "python_version": target.summary.python, "extra": ""}
    for name, package in pip_packages(prefix).items():
        if name in (*package_facts().tensorflows, target.summary.backend):
            declared = map(Requirement, PathDistribution(Path(package.record)).requires or ())
            yield from (
                need for need in declared if not need.marker or need.marker.evaluate(machine)
            )


def _bounds(need: Requirement) -> Iterator[str]:
    """Only the forms that conda and pip read alike."""
    for clause in sorted(need.specifier, key=str):
        if clause.operator in ("<", "<=", ">=", "==", "~=") and "*" not in clause.version:
            yield clause.operator + Version(clause.version).base_version
        elif clause.operator == "==":
            yield clause.version
