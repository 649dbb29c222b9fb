"""How an installed environment has drifted from its lock. Reads files, and runs nothing."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from packaging.utils import canonicalize_version

from envgen.base import prefix as layout
from envgen.base.folders import any_length
from envgen.base.installed import Package, conda_packages, pip_packages, recorded_files, shadows
from envgen.base.versions import minor
from envgen.base.wording import quoted
from envgen.bundle.record import LockedTarget, Record
from envgen.bundle.runtime import HOOK
from envgen.catalog.packages import cuda_part, package_facts, pip_name
from envgen.errors import InputError
from envgen.findings import Finding, Severity
from envgen.model.lock import Lock
from envgen.target.values import CONDA_PREFIX

INSTALLER_TOOLS = {"pip", "setuptools", "wheel"}


def environment_findings(
    bundle: Path, record: Record, target: LockedTarget, prefix: Path
) -> list[Finding]:
    if not layout.is_environment(prefix):
        raise InputError(
            f"{prefix} is not a conda environment or a venv",
            hint="give the environment's top folder; `conda env list` shows them",
        )
    conda = layout.is_conda(prefix)
    fix = f"envgen sync {quoted(bundle)} --prefix {quoted(prefix)}"
    hook = {HOOK: version} if (version := target.hook_version(record)) else {}
    locked, from_pip = {**target.lock.pip_versions, **hook}, pip_packages(prefix)
    from_conda = conda_packages(prefix)
    supplied = set(target.lock.conda_python_packages if conda else ())
    ignored = (INSTALLER_TOOLS | supplied) - set(locked)
    installed = {name: v for name, v in _versions(from_pip).items() if name not in ignored}
    findings = list(_compare(locked, installed, fix))
    own = {name: package for name, package in from_pip.items() if name in locked}
    findings += _missing_files({n: p for n, p in own.items() if n not in supplied}, prefix, fix)
    findings += _shadowed(own)
    if conda:
        findings += _compare(target.lock.conda_versions, _versions(from_conda), fix)
        own = {name: p for name, p in from_conda.items() if name in target.lock.conda_versions}
        findings += _missing_files(own, prefix, fix)
    elif (python := venv_python(prefix)) and minor(python) != target.summary.python:
        findings += _compare({"python": target.summary.python}, {"python": python}, fix)
    return list(dict.fromkeys(findings))


def unlocked_packages(lock: Lock, prefix: Path) -> list[str]:
    """What the environment holds and the lock does not, as `--add` would spell it."""
    conda = conda_packages(prefix)
    known = {HOOK, *INSTALLER_TOOLS, *lock.pip_versions, *map(pip_name, lock.conda_versions)}
    from_pip = set(pip_packages(prefix)) - known - set(map(pip_name, conda))
    from_conda = {name for name in conda if pip_name(name) not in known}
    from_conda -= set(package_facts().follow_python)
    return [*sorted(from_pip), *sorted(CONDA_PREFIX + name for name in from_conda)]


def _missing_files(packages: Mapping[str, Package], prefix: Path, fix: str) -> Iterator[Finding]:
    for name, package in sorted(packages.items()):
        # Python writes compiled files again as it needs them.
        paths = (path for path in recorded_files(package) or () if not path.endswith(".pyc"))
        if gone := [path for path in paths if not os.path.lexists(any_length(Path(path)))]:
            more = f" and {len(gone) - 1} more" if gone[1:] else ""
            evidence = f"{name} has lost {os.path.relpath(gone[0], prefix.resolve())}{more}"
            cause = "files of a locked package are gone"
            yield Finding("package-damaged", "error", evidence, cause, fix)


def _shadowed(packages: Mapping[str, Package]) -> Iterator[Finding]:
    cause = "PYTHONPATH puts another copy of a locked package before the environment's"
    fix = "take its folder off PYTHONPATH, wherever that variable is set"
    for name, copy in shadows(packages):
        yield Finding("package-shadowed", "error", f"{name}: {copy}", cause, fix)


def _compare(
    locked: Mapping[str, str], installed: Mapping[str, str], fix: str
) -> Iterator[Finding]:
    for name in sorted({*locked, *installed}):
        want, have = locked.get(name), installed.get(name)
        if have is None:
            cause = "a locked package is not installed"
            yield Finding("package-missing", "error", f"{name} {want}", cause, fix)
        elif want is None:
            facts = package_facts()
            harmful = name in (*facts.tensorflows, *facts.conda_cuda) or cuda_part(name)
            severity: Severity = "error" if harmful else "warning"
            cause = "an installed package is not in the lock"
            remedy = f"{'' if harmful else f'to keep it, envgen add {name}; else '}{fix} --exact"
            yield Finding("package-extra", severity, f"{name} {have}", cause, remedy)
        elif canonicalize_version(have) != canonicalize_version(want):
            evidence = f"{name} is {have}, and the lock has {want}"
            yield Finding("package-changed", "error", evidence, "a package was replaced", fix)


def _versions(packages: Mapping[str, Package]) -> dict[str, str]:
    distinct = {name: list(dict.fromkeys(each.versions)) for name, each in packages.items()}
    return {name: "both " * (len(v) > 1) + " and ".join(v) for name, v in distinct.items()}


def venv_python(prefix: Path) -> str | None:
    text = (prefix / "pyvenv.cfg").read_text(encoding="utf-8", errors="replace")
    match = re.search(r"(?m)^version(?:_info)? *= *([\d.]+)", text)
    return match[1] if match else None
