"""What an environment holds, by the same reader that the smoke test and doctor's probe use."""

from __future__ import annotations

import json
import os
import runpy
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from envgen.base.data import TEMPLATES
from envgen.base.prefix import site_packages


class Package(Protocol):
    # Several, where one install was laid over another.
    versions: Sequence[str]
    folder: str
    record: str


@cache
def _reader() -> dict[str, Any]:
    return runpy.run_path(str(TEMPLATES / "runtime" / "shared" / "installed.py"))


def pip_packages(prefix: Path) -> dict[str, Package]:
    return dict(_reader()["pip_packages"](map(str, site_packages(prefix))))


def conda_packages(prefix: Path) -> dict[str, Package]:
    return dict(_reader()["conda_packages"](str(prefix.resolve())))


def pip_records(prefix: Path) -> list[tuple[str, Package]]:
    """Every record, where `pip_packages` folds two of one name into one."""
    return [
        (name, _reader()["Installed"]([version], str(folder), str(record)))
        for folder in site_packages(prefix)
        for record in sorted(folder.glob("*.*-info"))
        for name, version in [_reader()["name_and_version"](str(record))]
        if name
    ]


def recorded_files(package: Package) -> list[str] | None:
    """The paths that it installed. None if its record lists none."""
    rows = _reader()["recorded_files"](package)
    return None if rows is None else [path for path, _ in rows]


def recorded_sizes(package: Package) -> dict[str, str]:
    """The same paths, each with its size in bytes, or with "" where none was recorded."""
    sizes = dict(_reader()["recorded_files"](package) or ())
    if package.record.endswith(".json"):
        with suppress(OSError, ValueError, LookupError, TypeError):
            for entry in json.loads(Path(package.record).read_bytes())["paths_data"]["paths"]:
                path = os.path.normpath(f"{package.folder}/{entry['_path']}")
                if path in sizes:
                    sizes[path] = str(entry.get("size_in_bytes", ""))
    return sizes


def conda_needs(package: Package) -> list[str]:
    try:
        return list(json.loads(Path(package.record).read_bytes())["depends"])
    except (OSError, ValueError, KeyError, TypeError):
        return []


def module_names(name: str, package: Package) -> set[str]:
    return set(_reader()["module_names"](name, package))


def shadows(packages: Mapping[str, Package]) -> list[tuple[str, str]]:
    """The name and the other copy of each package that this shell's PYTHONPATH hides."""
    return list(_reader()["shadows"](packages, os.environ.get("PYTHONPATH", "")))


def path_packages() -> dict[str, Package]:
    """The packages on this shell's PYTHONPATH."""
    return dict(_reader()["pip_packages"](os.environ.get("PYTHONPATH", "").split(os.pathsep)))
