"""Which of an environment's files may stay hard links into a package cache."""

from __future__ import annotations

import os
import shutil
import stat
import sys
from pathlib import Path

from envgen.base.folders import any_length, make_writable

_LARGE = 2**20


def unshare(folder: Path) -> None:
    """Give each file below the folder a copy of its own, so that an edit to it goes no further."""
    for parent, _, names in os.walk(any_length(folder)):
        for file in (Path(parent, name) for name in names):
            status = file.lstat()
            is_shared = stat.S_ISREG(status.st_mode) and status.st_nlink > 1
            if is_shared and not may_stay_linked(file, status.st_size):
                copy = file.with_name(".envgen-copy")
                shutil.copy2(file, copy)
                if sys.platform == "win32":
                    make_writable(file)
                copy.replace(file)


def may_stay_linked(file: Path, size: int) -> bool:
    """Nobody edits a large binary, and those are most of an environment's size.

    On Windows a loaded library is locked in every environment that links to it.
    """
    if size < _LARGE or sys.platform == "win32":
        return False
    with file.open("rb") as content:
        return b"\0" in content.read(1024)
