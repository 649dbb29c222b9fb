"""What both ways of changing an environment need, to be safe to stop at any line."""

from __future__ import annotations

import filecmp
import json
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from envgen.base.folders import any_length
from envgen.errors import ToolError

_STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if os.name != "nt" else [])]
_READ_AND_WRITE, _OPEN_EXISTING, _SHARING_VIOLATION = 0xC0000000, 3, 32


def move(source: Path, place: Path) -> None:
    any_length(place.parent).mkdir(parents=True, exist_ok=True)
    any_length(source).replace(any_length(place))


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
    draft.replace(file)


def require_unused(prefix: Path, paths: Iterable[str]) -> None:
    """Windows lets no one replace a file that a program has open."""
    if used := next((path for path in paths if _is_open(prefix / path)), None):
        raise ToolError(
            f"a program is using {prefix / used}, so nothing was changed",
            hint="close R, RStudio, Spyder, Jupyter's kernels and any other Python that uses this "
            "environment, then run it again",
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
