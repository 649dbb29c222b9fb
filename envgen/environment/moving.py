"""What both ways of changing an environment need, to be safe to stop at any line."""

from __future__ import annotations

import filecmp
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from envgen.base.folders import any_length, free_name, is_link, rename
from envgen.bundle.finding import PENDING, stamp
from envgen.errors import ToolError
from envgen.report import Reporter

# A bundle, one of its targets, and the stamp that the target is about to have.
Awaited = tuple[str, str, str]

_STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if os.name != "nt" else [])]
_SCAN_SECONDS = 3.0
_READ_AND_WRITE, _OPEN_EXISTING, _SHARING_VIOLATION = 0xC0000000, 3, 32


def move(source: Path, place: Path) -> None:
    any_length(place.parent).mkdir(parents=True, exist_ok=True)
    rename(any_length(source), any_length(place))


def exists(path: Path) -> bool:
    return os.path.lexists(any_length(path))


def is_folder(path: Path) -> bool:
    return any_length(path).is_dir() and not is_link(path)


def merge_back(source: Path, place: Path) -> None:
    """A file that has been put at the place since stays, and the other goes beside it."""
    for entry in list(any_length(source).iterdir()) if exists(source) else []:
        there = place / entry.name
        if not exists(there):
            move(entry, there)
        elif is_folder(entry) and any_length(there).is_dir():
            merge_back(entry, there)
        elif entry.suffix != ".pyc":
            move(entry, free_name(there, ".before"))
    with suppress(OSError):
        any_length(source).rmdir()


def keep_as_yours(own: Path, place: Path, reporter: Reporter) -> None:
    """`own` holds what the user had at a place that is a package's."""
    if is_folder(own) or not same_content(any_length(own), any_length(place)):
        move(own, beside := free_name(place, ".yours"))
        reporter.warning(f"{place} is a package's file. Yours is now {beside.name}.")


def awaiting(bundle: Path, label: str | None, folder: Path) -> Awaited:
    """`folder` holds the target's generated files, which the bundle is about to get."""
    return str(bundle.resolve()), label or "", stamp(folder)


def has_arrived(awaited: Awaited | None) -> bool:
    """After a kill, an environment goes the way that its bundle went."""
    if awaited is None:
        return False
    bundle, label, new_stamp = awaited
    return Path(bundle, PENDING).exists() or stamp(Path(bundle, label)) == new_stamp


def same_content(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return other.is_file() and filecmp.cmp(one, other, shallow=False)


def write_durably(file: Path, value: object) -> None:
    draft = file.with_name(f"{file.name}.new")
    with draft.open("w", encoding="ascii") as opened:
        json.dump(value, opened)
        opened.flush()
        os.fsync(opened.fileno())
    rename(draft, file)


def require_unused(prefix: Path, paths: Iterable[str]) -> None:
    """Windows lets no one replace a file that a program has open."""
    # A virus scanner lets go within moments.
    used, deadline = list(paths), time.monotonic() + _SCAN_SECONDS
    while (
        used := [path for path in used if _is_open(prefix / path)]
    ) and time.monotonic() < deadline:
        time.sleep(0.1)
    if used:
        file = prefix / used[0]
        # Earlier releases linked every environment's files to the cache's.
        others = " or another that has this package" if any_length(file).stat().st_nlink > 1 else ""
        raise ToolError(
            f"a program is using {file}, so nothing was changed",
            hint="close R, RStudio, Spyder, Jupyter's kernels and any other Python that uses this "
            f"environment{others}, then run it again",
        )


def _is_open(file: Path) -> bool:
    if sys.platform != "win32":
        return False
    import _winapi

    try:
        name = str(any_length(file))
        _winapi.CloseHandle(_winapi.CreateFile(name, _READ_AND_WRITE, 0, 0, _OPEN_EXISTING, 0, 0))
    except OSError as error:
        return error.winerror == _SHARING_VIOLATION
    return False


@contextmanager
def handling(handler: signal._HANDLER) -> Iterator[None]:
    on_main = threading.current_thread() is threading.main_thread()
    live = [n for n in _STOP_SIGNALS if on_main and signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in live}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
