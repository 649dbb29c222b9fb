"""rattler trusts whatever its cache holds, so the cache is checked before each install."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from envgen.base.folders import any_length, remove_tree
from envgen.base.threads import in_parallel
from envgen.errors import ToolError
from envgen.index.remote import sha256_of
from envgen.model.lock import CondaPackage


def discard_damaged(packages: Sequence[CondaPackage], cache: Path) -> list[str]:
    """Remove each unpacked package that has a file missing or changed. Returns their names."""

    def discard(package: CondaPackage) -> bool:
        folder = any_length(cache / f"{package.name}-{package.version}-{package.build}")
        if folder.parent != any_length(cache) or not folder.exists() or _is_whole(folder):
            return False
        remove_tree(folder)
        if folder.exists():
            raise ToolError(
                f"{package.name} is damaged in envgen's cache, and cannot be removed from it",
                hint=f"close the programs that use it, or delete {folder} yourself",
            )
        return True

    damaged = in_parallel(discard, packages)
    return [package.name for package, is_one in zip(packages, damaged, strict=True) if is_one]


def _is_whole(folder: Path) -> bool:
    try:
        json.loads((folder / "info/index.json").read_bytes())
        entries = json.loads((folder / "info/paths.json").read_bytes())["paths"]
        return all(_is_as_listed(folder / entry["_path"], entry) for entry in entries)
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _is_as_listed(path: Path, entry: dict[str, Any]) -> bool:
    if entry.get("path_type") == "directory":
        return True
    if entry.get("path_type") == "softlink" or not entry.get("sha256"):
        return os.path.lexists(path)
    with path.open("rb") as content:
        return bool(sha256_of(content) == entry["sha256"])
