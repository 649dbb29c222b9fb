"""The one rule for whether an environment is this copy of this project's.

A path proves nothing: projects move, and new ones take their places. So a receipt holds the marks
of its owner's folders, which a move keeps and which no copy, clone or newcomer has.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from envgen.base.identity import created, mark_of
from envgen.bundle.finding import RECORD, stamp
from envgen.bundle.receipt import RECEIPT, Receipt

Owner = Mapping[str, str]


def owner_now(bundle: Path, prefix: Path) -> Owner:
    """What to store, so that `is_owner` can answer later."""
    bundle = bundle.resolve()
    return {
        "bundle": str(bundle),
        "marks": " ".join(map(mark_of, _project_folders(bundle))),
        "lock_time": _lock_time(bundle),
        "prefix": str(prefix),
        "prefix_mark": mark_of(prefix),
    }


def is_owner(bundle: Path, prefix: Path, owner: Owner) -> bool:
    bundle, before = bundle.resolve(), Path(owner.get("bundle", ""))
    if _came_along(bundle, prefix, before, Path(owner.get("prefix", ""))):
        return True
    if owner.get("prefix_mark") not in ("", mark_of(prefix)) and before == bundle:
        # A backup, a container's image or a CI cache gives every folder a new mark.
        return True
    has_same_lock = owner.get("lock_time") == _lock_time(bundle) != ""
    if has_same_lock and _left_its_disk(before, bundle):
        return True
    marks = owner.get("marks", "").split(" ")
    # With no time in it, the mark of a bundle that a branch deleted may now be a stranger's.
    if marks[0] == mark_of(bundle) != "" and (has_same_lock or not marks[0].endswith(":")):
        return True
    return _is_same_project(bundle, before, marks)


def is_second_releases_owner(bundle: Path, prefix: Path, receipt: Receipt, inode: int) -> bool:
    """Its receipts have only a path, and its pointers the bundle's `inode`."""
    bundle, before = bundle.resolve(), Path(receipt.bundle)
    if _came_along(bundle, prefix, before, Path(receipt.prefix)):
        return True
    if before == bundle:
        return not is_newer(bundle.parent, prefix / RECEIPT)
    if not mark_of(bundle).startswith(f"{inode}:") or is_newer(bundle, prefix / RECEIPT):
        return False
    stamps = (stamp(folder) for folder in (bundle, *bundle.iterdir()) if folder.is_dir())
    return created(bundle) is not None or receipt.stamp in stamps


def is_newer(folder: Path, file: Path) -> bool:
    """Whether the folder is known to have been made after the file came to this disk."""
    with suppress(OSError):
        return (created(folder) or 0) > file.stat().st_ctime_ns
    return False


def _project_folders(bundle: Path) -> list[Path]:
    """A change of branch may delete and remake any of them but the last."""
    folders = [bundle, *bundle.parents]
    top = next((at for at, folder in enumerate(folders) if os.path.lexists(folder / ".git")), 1)
    return folders[: top + 1]


def _is_same_project(bundle: Path, before: Path, marks: list[str]) -> bool:
    """Whether the bundle has been made anew, at the same place within the same folder."""
    old_folders = (before, *before.parents)
    steps = zip((bundle, *bundle.parents), old_folders, marks, marks[1:], strict=False)
    for folder, old, own_mark, parents_mark in steps:
        if folder.name != old.name:
            break
        if mark_of(folder.parent) == parents_mark != "":
            # If the old one was only renamed, it is still the owner.
            siblings = (each for each in folder.parent.iterdir() if each != folder)
            return own_mark.endswith(":") or own_mark not in map(mark_of, siblings)
    return False


def _came_along(bundle: Path, prefix: Path, old_bundle: Path, old_prefix: Path) -> bool:
    """An environment inside a project is moved or copied with it."""
    for old, new in ((old_bundle, bundle), (old_bundle.parent, bundle.parent)):
        if old_prefix != prefix and old_prefix.is_relative_to(old):
            is_same_bundle = old == old_bundle or bundle.name == old_bundle.name
            return is_same_bundle and prefix == new / old_prefix.relative_to(old)
    return False


def _left_its_disk(before: Path, bundle: Path) -> bool:
    """A move to another disk keeps the files' times, and not the marks."""
    left = next((folder for folder in before.parents if os.path.lexists(folder)), None)
    if left == before.parent and (before.name == bundle.name and not (bundle / ".git").exists()):
        return False  # The project is still there, on a branch with no bundle.
    is_gone = not os.path.lexists(before)
    return is_gone and (left is None or left.stat().st_dev != bundle.stat().st_dev)


def _lock_time(bundle: Path) -> str:
    try:
        return str((bundle / RECORD).stat().st_mtime_ns)
    except OSError:
        return ""
