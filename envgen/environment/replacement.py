"""Build an environment in place, and get the old one back if that fails.

Environments cannot be moved once built, so the old one's files are moved aside while the new one
takes their paths. The user's files in the same folder never move. A journal inside that folder
lets the next run clean up after a kill or a power cut, and shows that it is still the same folder.
"""

from __future__ import annotations

import json
import os
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, TypedDict

from envgen.base import prefix as layout
from envgen.base.folders import (
    any_length,
    hide_from_git,
    is_link,
    make_writable,
    remove_if_empty,
    remove_tree,
    rename,
)
from envgen.base.shapes import conform
from envgen.environment import amendment
from envgen.environment.contents import contents_of, contents_of_unfinished
from envgen.environment.moving import (
    Awaited,
    handling,
    has_arrived,
    keep_as_yours,
    merge_back,
    move,
    same_content,
    write_durably,
)
from envgen.environment.registry import JOURNAL
from envgen.errors import InputError, ToolError
from envgen.report import Reporter

# Shows that a folder beside the environment is envgen's.
_MARK = "set-aside-by-envgen"
# No package would ship a file of this size under the name of one of the user's.
_LARGEST_COPY = 2**20
_Phase = Literal["clearing", "building", "built", "done"]


class _Progress(TypedDict):
    phase: _Phase
    users: tuple[str, ...]


class _Journal(_Progress, total=False):
    # It is done as soon as its bundle has been written.
    awaits: Awaited


def _stands(journal: _Journal | None) -> bool:
    return journal is not None and (
        journal["phase"] == "done" or has_arrived(journal.get("awaits"))
    )


def _beside(prefix: Path, role: str) -> Path:
    return prefix.with_name(f".{prefix.name}.envgen-{role}")


def recover(prefix: Path, reporter: Reporter) -> None:
    """Undo an install that was killed, or finish one that only had tidying left."""
    amendment.recover(prefix, reporter)
    journal, old = _read_journal(prefix), _beside(prefix, "old")
    if _stands(journal):
        _finish(prefix, reporter)
    elif journal or (_is_ours(old) and not is_occupied(prefix)):
        if (old / "files").exists():
            reporter.notice(f"Restoring {prefix}, which an interrupted install had moved aside.")
        _roll_back(prefix)
    elif layout.is_environment(old) and not is_link(old) and not is_occupied(prefix):
        # The first release moved the folder whole.
        reporter.notice(f"Restoring {prefix}, which an interrupted install had moved aside.")
        remove_if_empty(prefix)
        rename(old, prefix)
    with suppress(OSError):
        (prefix / f"{JOURNAL}.new").unlink()
    _empty_trash(prefix)
    # The first release's marker says nothing of what stands at the prefix now.
    with suppress(OSError):
        if not _beside(prefix, "building").stat().st_size:
            _beside(prefix, "building").unlink()


def require_removable(prefix: Path, bundle: Path) -> None:
    """Only ever delete an environment, and not one that other things depend on."""
    held = {"the bundle": bundle, "envgen itself": Path(sys.prefix), "your home": Path.home()}
    problems = [f"holds {what}" for what, p in held.items() if p.resolve().is_relative_to(prefix)]
    if not layout.is_environment(prefix):
        problems.append("is not a conda environment or a venv")
    if (prefix / "condabin").exists() or any((prefix / "envs").glob("*/conda-meta")):
        problems.append("is conda's own installation")
    if problems:
        raise InputError(
            f"{prefix} {problems[0]}, so envgen will not delete it",
            hint="choose another folder with --prefix",
        )


def is_occupied(prefix: Path) -> bool:
    return prefix.exists() and not (prefix.is_dir() and not any(prefix.iterdir()))


class Replacement:
    def __init__(self, prefix: Path, users: Sequence[str]) -> None:
        self._prefix, self._journal = prefix, _Journal(phase="clearing", users=tuple(users))

    def built(self) -> None:
        """Call it once all packages are installed: from then on their records can be trusted."""
        self._enter("built")

    def awaits(self, awaited: Awaited) -> None:
        self._journal["awaits"] = awaited
        self._enter("built")

    def _enter(self, phase: _Phase) -> None:
        self._journal["phase"] = phase
        _write_journal(self._prefix, self._journal)


@contextmanager
def replacing(prefix: Path, reporter: Reporter) -> Iterator[Replacement]:
    """Inside, the environment is gone. Any exception or signal puts it back."""
    for role in ("old", "trash"):
        remove_if_empty(_beside(prefix, role))
        if os.path.lexists(_beside(prefix, role)):
            raise InputError(
                f"{_beside(prefix, role)} is in the way, and may hold an earlier environment",
                hint=f"to get that back, move {prefix} away and run this again; else delete it",
            )
    contents = contents_of(prefix)
    work = Replacement(prefix, contents.users)
    with handling(signal.default_int_handler):
        try:
            with _making_room(prefix):
                work._enter("clearing")
                _set_aside(prefix, contents.environment, contents.users)
                work._enter("building")
            yield work
        except BaseException:
            with handling(signal.SIG_IGN):
                _finish(prefix, reporter) if _stands(_read_journal(prefix)) else _roll_back(prefix)
            raise
        with handling(signal.SIG_IGN):
            work._enter("done")
    _finish(prefix, reporter)


@contextmanager
def _making_room(prefix: Path) -> Iterator[None]:
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise ToolError(
            f"cannot make room in {prefix}: {error.strerror}",
            hint="close programs that use it, or choose another folder with --prefix",
        ) from error


def _set_aside(prefix: Path, environment: Sequence[str], users: Sequence[str]) -> None:
    old = _beside(prefix, "old")
    old.mkdir()
    (old / _MARK).touch()
    hide_from_git(old)
    for path in environment:
        move(prefix / path, old / "files" / path)
    # A new package may have a file of the same name.
    for path in users:
        file = prefix / path
        if is_link(file) or (file.is_file() and file.stat().st_size < _LARGEST_COPY):
            (old / "copies" / path).parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):
                shutil.copy2(file, old / "copies" / path, follow_symlinks=False)


def _roll_back(prefix: Path) -> None:
    """Safe to repeat after dying at any line."""
    journal, old = _read_journal(prefix), _beside(prefix, "old")
    if journal and journal["phase"] != "clearing":
        if journal["phase"] == "built":
            new = contents_of(prefix).environment
        else:
            new = contents_of_unfinished(prefix, journal["users"]).environment
        # Once deleting has begun, the records are no guide.
        users = list(journal["users"])
        if journal["phase"] == "built":
            users += contents_of(prefix).users
        _write_journal(prefix, {"phase": "building", "users": tuple(users)})
        _delete(prefix, [*_overwritten(prefix), *new], old)
        for path in _files_in(old / "copies"):
            if not os.path.lexists(prefix / path):
                move(old / "copies" / path, prefix / path)
    if _is_ours(old):
        prefix.mkdir(exist_ok=True)
        _write_journal(prefix, {"phase": "clearing", "users": ()})
        merge_back(old / "files", prefix)
    _close(prefix)


def _finish(prefix: Path, reporter: Reporter) -> None:
    copies = _beside(prefix, "old") / "copies"
    for path in _overwritten(prefix):
        # No environment needs its files at the top, such as a venv's .gitignore.
        if "/" in path and os.path.lexists(prefix / path):
            keep_as_yours(copies / path, prefix / path, reporter)
        else:
            move(copies / path, prefix / path)
    _close(prefix)


def _overwritten(prefix: Path) -> list[str]:
    """The user's files that the new environment has put its own in place of."""
    copies = _beside(prefix, "old") / "copies"
    differing = [
        path for path in _files_in(copies) if not same_content(copies / path, prefix / path)
    ]
    own = contents_of(prefix).environment if differing else []
    return [path for path in differing if any(f"{path}/".startswith(f"{e}/") for e in own)]


def _delete(prefix: Path, paths: Sequence[str], old: Path) -> None:
    for path in paths:
        file = any_length(prefix / path)
        with suppress(OSError):
            make_writable(file)
            remove_tree(file) if file.is_dir() and not is_link(file) else file.unlink()
        if os.path.lexists(file):
            kept = (old / "files").exists()
            raise ToolError(
                f"cannot remove the unfinished {prefix}",
                details=[f"The environment that was there is safe in {old}."] if kept else [],
                hint="close programs that use it, and run this command again",
            )


def _close(prefix: Path) -> None:
    if _is_ours(old := _beside(prefix, "old")):
        rename(old, _beside(prefix, "trash"))
    with suppress(OSError):
        (prefix / JOURNAL).unlink()
    remove_if_empty(old)
    remove_if_empty(prefix)
    _empty_trash(prefix)


def _empty_trash(prefix: Path) -> None:
    """The mark goes last, so that what cannot be deleted now still can be later."""
    trash = _beside(prefix, "trash")
    if _is_ours(trash):
        for part in ("files", "copies"):
            remove_tree(trash / part)
        if not any((trash / part).exists() for part in ("files", "copies")):
            (trash / ".gitignore").unlink(missing_ok=True)
            (trash / _MARK).unlink()
    remove_if_empty(trash)


def _is_ours(folder: Path) -> bool:
    return not is_link(folder) and (folder / _MARK).is_file()


def _files_in(folder: Path) -> list[str]:
    found = (path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in found)


def _read_journal(prefix: Path) -> _Journal | None:
    try:
        return conform(json.loads((prefix / JOURNAL).read_bytes()), _Journal)
    except (OSError, ValueError):
        return None


def _write_journal(prefix: Path, journal: _Journal) -> None:
    write_durably(prefix / JOURNAL, journal)
