"""What tells a folder from a copy of it, and from a later one at the same path."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from pathlib import Path

# From Linux's statx(2).
_WORKING_FOLDER, _WANT_BIRTH, _STATX_SIZE, _BIRTH_OFFSET = -100, 0x800, 256, 80


def mark_of(folder: Path) -> str:
    """Stays the same when the folder is renamed or moved on its disk. Empty if it is not there.

    A disk gives a deleted folder's number to the next new one, so the number alone will not do.
    """
    try:
        return f"{folder.stat().st_ino}:{created(folder) or ''}"
    except OSError:
        return ""


def created(path: Path) -> int | None:
    """In nanoseconds. None where the disk does not keep it, as on many clusters."""
    if sys.platform == "win32":
        status = path.stat()
        return int(getattr(status, "st_birthtime_ns", status.st_ctime_ns))
    if sys.platform != "linux":
        return int(getattr(path.stat(), "st_birthtime", 0) * 1e9) or None
    # Python does not ask Linux for it.
    statx = getattr(ctypes.CDLL(None), "statx", None)
    buffer = ctypes.create_string_buffer(_STATX_SIZE)
    if not statx or statx(_WORKING_FOLDER, os.fsencode(path), 0, _WANT_BIRTH, buffer):
        return None
    (given,) = struct.unpack_from("I", buffer)
    seconds, nanoseconds = struct.unpack_from("qI", buffer, _BIRTH_OFFSET)
    return seconds * 10**9 + nanoseconds if given & _WANT_BIRTH and seconds else None
