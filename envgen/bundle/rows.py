"""A locked package as one row of envgen-lock.json."""

from __future__ import annotations

import re
from dataclasses import asdict, fields, replace
from pathlib import PureWindowsPath
from typing import Any

from packaging.requirements import Requirement
from packaging.version import Version

from envgen.base.shapes import conform
from envgen.errors import InputError
from envgen.model.lock import CondaPackage, PipPackage
from envgen.target.dependency import (
    Dependency,
    FromGit,
    FromIndex,
    FromPath,
    FromUrl,
    Source,
    parse_dependency,
)

_KINDS: dict[str, type[Source]] = {
    "index": FromIndex,
    "path": FromPath,
    "git": FromGit,
    "url": FromUrl,
}
_FILE_NAME = re.compile(r"(?!\.+$)[\w.+!-]+")
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def conda_row(package: CondaPackage) -> dict[str, Any]:
    return {key: value for key, value in asdict(package).items() if value is not None}


def conda_package(row: dict[str, Any]) -> CondaPackage:
    package = conform({"sha256": None, **row}, CondaPackage, "conda", strict=False)
    _require_file_names(package.file, package.subdir)
    return package


def pip_row(package: PipPackage) -> dict[str, Any]:
    files = [{k: v for k, v in asdict(file).items() if v != ""} for file in package.files]
    row = {**asdict(package), "files": files, "source": source_json(package.source)}
    return {key: value for key, value in row.items() if value or key == "files"}


def source_json(source: Source) -> dict[str, Any] | None:
    """None for the user's usual index."""
    if source == FromIndex():
        return None
    kind = next(name for name, kind in _KINDS.items() if isinstance(source, kind))
    defaults = {field.name: field.default for field in fields(source)}
    return {"kind": kind, **{k: v for k, v in asdict(source).items() if v != defaults[k]}}


def pip_package(row: dict[str, Any]) -> PipPackage:
    """Raises ValueError, KeyError or TypeError for a row that envgen cannot have written."""
    rest = {key: value for key, value in row.items() if key != "source"}
    package = conform(rest, PipPackage, "pip", strict=False)
    if "source" in row:
        kind = _KINDS[row["source"]["kind"]]
        package = replace(package, source=conform(row["source"], kind, "source", strict=False))
        _require_usable_source(package)
    _require_file_names(package.name, *(file.name for file in package.files))
    if _is_source_tree(package) == bool(package.files):
        raise ValueError("a package has no valid file name")
    Version(package.version)
    for text in package.requires:
        Requirement(text)
    return package


def _is_source_tree(package: PipPackage) -> bool:
    """A folder or a git repository, which has no file to hash."""
    source = package.source
    return isinstance(source, FromGit) or (isinstance(source, FromPath) and not source.is_archive)


def _require_usable_source(package: PipPackage) -> None:
    source = package.source
    if isinstance(source, FromIndex):
        return
    try:
        parse_dependency(str(Dependency(package.name, source=source)))
    except InputError as error:
        raise ValueError(f"{package.name} has no valid source") from error
    if isinstance(source, FromGit) and not _COMMIT.fullmatch(package.commit or ""):
        raise ValueError(f"{package.name} has no valid commit")
    if isinstance(source, FromPath) and PureWindowsPath(source.path).anchor:
        raise ValueError(f"the path of {package.name} is not relative to the bundle")


def _require_file_names(*names: str) -> None:
    if not all(map(_FILE_NAME.fullmatch, names)):
        raise ValueError("a package has no valid file name")
