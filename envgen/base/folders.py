"""Where envgen keeps things between runs, and how it reads users' paths and removes folders."""

from __future__ import annotations

import errno
import itertools
import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs

from envgen.errors import InputError, ToolError

_ANY_LENGTH = "\\\\?\\"
_JUNCTION = 0xA0000003
# Windows' "access is denied" and "sharing violation".
_HELD_BY_ANOTHER = (5, 32)
# In seconds, about five in all.
_PAUSES = tuple(0.01 * 2**step for step in range(9))


def cache_folder(name: str) -> Path:
    """Safe to delete at any time."""
    root = os.environ.get("ENVGEN_CACHE_DIR") or platformdirs.user_cache_dir("envgen", False)
    folder = Path(root, name).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ToolError(
            f"cannot create the cache {folder}: {error.strerror}",
            hint="set ENVGEN_CACHE_DIR to a folder you can write to",
        ) from error
    return folder


def user_path(location: str | os.PathLike[str]) -> Path:
    """Windows shells leave ~ alone, and so do quotes."""
    try:
        path = Path(location).expanduser()
    except RuntimeError as error:
        raise InputError(
            f"{location}: ~ names a user whose home is not known", hint="write the path in full"
        ) from error
    try:
        path.stat()
    except ValueError as error:
        raise InputError(f"{str(path)!r} is not a path", hint="retype it") from error
    except OSError as error:
        if error.errno in (errno.ELOOP, errno.ENAMETOOLONG):
            raise
    return path


def rename(source: Path, place: Path) -> None:
    """On Windows a virus scanner holds a new file for a moment, so it is tried again, as in uv."""
    for pause in (*_PAUSES, None):
        try:
            source.replace(place)
        except OSError as error:
            if pause is None or getattr(error, "winerror", None) not in _HELD_BY_ANOTHER:
                raise
            time.sleep(pause)
        else:
            return


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def is_link(path: Path) -> bool:
    """A Windows junction is one too."""
    try:
        tag = getattr(path.lstat(), "st_reparse_tag", 0)
    except OSError:
        return False
    return path.is_symlink() or tag == _JUNCTION


def data_folder(name: str) -> Path:
    """Holds things that environments depend on."""
    return Path(platformdirs.user_data_dir("envgen", False), name)


def remove_tree(folder: Path) -> None:
    """Remove as much as can be removed."""
    folder = any_length(folder)
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists() and not folder.is_symlink():
        for parent, _, files in os.walk(folder):
            for name in ("", *files):
                make_writable(Path(parent, name))
        shutil.rmtree(folder, ignore_errors=True)


def make_writable(path: Path) -> None:
    """Windows will not replace or delete what is read-only."""
    with suppress(OSError):
        if not path.is_symlink():
            path.chmod(path.stat().st_mode | stat.S_IWRITE)


def any_length(path: Path) -> Path:
    """Windows stops at 260 characters unless a path has this form, and TensorFlow goes deeper."""
    if os.name != "nt" or (text := os.path.normpath(path.absolute())).startswith(_ANY_LENGTH):
        return path
    return Path(_ANY_LENGTH + (f"UNC{text[1:]}" if text.startswith("\\\\") else text))


def free_name(file: Path, ending: str) -> Path:
    """NAME.ending, or else NAME.ending-2 and so on: a name that only grew would get too long."""
    places = map(file.with_name, numbered(file.name + ending))
    return next(place for place in places if not os.path.lexists(any_length(place)))


def numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}-{number}" for number in itertools.count(2))


def hide_from_git(folder: Path) -> None:
    """For a folder that belongs to this machine, and may lie inside a project."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".gitignore").write_text("*\n", encoding="ascii")
