"""Swap some of an environment's files, and get the old ones back if that fails.

New packages are first installed into a folder of their own, so every path that will change is
known, and journalled, before one does. Nothing else is ever moved or deleted.
"""

from __future__ import annotations

import json
import os
import signal
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, TypedDict

from envgen.base.folders import any_length, hide_from_git, is_link, make_writable, remove_tree
from envgen.base.shapes import conform
from envgen.environment.moving import (
    Awaited,
    exists,
    handling,
    has_arrived,
    keep_as_yours,
    merge_back,
    move,
    require_unused,
    write_durably,
)
from envgen.environment.registry import JOURNAL
from envgen.errors import ToolError
from envgen.report import Reporter


class _Journal(TypedDict):
    # While "clearing", no new file is in place. While "placing", no old one is at a new one's path.
    phase: Literal["clearing", "placing", "tested", "done"]
    incoming: tuple[str, ...]
    # The user's files and edits, at paths that change.
    users: tuple[str, ...]
    # When "tested", it is done as soon as this bundle's target has this stamp.
    awaits: Awaited | None


class Amendment:
    def __init__(self, prefix: Path) -> None:
        self.prefix, self.work = prefix, _work(prefix)
        self._journal = _Journal(phase="clearing", incoming=(), users=(), awaits=None)

    def swap(
        self, outgoing: Collection[str], incoming: dict[str, Path | None], users: Collection[str]
    ) -> None:
        """`incoming` has the staged file for each path, or None where the caller will write one.

        `users` are the paths among them that hold the user's work, which is kept.
        """
        prefix, old = self.prefix, self.work / "old"
        in_the_way = [path for path in incoming if exists(prefix / path)]
        leaving = list(dict.fromkeys([*outgoing, *in_the_way]))
        leaving += [pyc for path in leaving for pyc in _compiled(prefix, path)]
        require_unused(prefix, leaving)
        self._journal |= {"incoming": tuple(incoming), "users": tuple(users)}
        self._enter("clearing")
        # A folder that makes way for a file goes last, when only the user's files are left in it.
        for path in sorted(leaving, key=lambda path: -path.count("/")):
            if exists(prefix / path) and not exists(old / path):
                move(prefix / path, old / path)
            elif exists(prefix / path):
                merge_back(prefix / path, old / path)
        _prune(prefix, leaving)
        self._enter("placing")
        for path, staged in incoming.items():
            if staged:
                move(staged, prefix / path)

    def awaits(self, awaited: Awaited) -> None:
        self._journal["awaits"] = awaited
        self._enter("tested")

    def _enter(self, phase: Literal["clearing", "placing", "tested", "done"]) -> None:
        self._journal["phase"] = phase
        write_durably(self.work / "journal", self._journal)


@contextmanager
def amending(prefix: Path, reporter: Reporter) -> Iterator[Amendment]:
    """Any exception or signal inside puts the environment back."""
    amendment = Amendment(prefix)
    with handling(signal.default_int_handler):
        try:
            amendment.work.mkdir()
            hide_from_git(amendment.work)
            yield amendment
            amendment._enter("done")
        finally:
            with handling(signal.SIG_IGN):
                _settle(prefix, reporter)


def recover(prefix: Path, reporter: Reporter) -> None:
    if _work(prefix).is_dir() and not is_link(_work(prefix)):
        outcome = "Finished" if _settle(prefix, reporter) else "Undid"
        reporter.notice(f"{outcome} a change to {prefix} that was interrupted.")


def _work(prefix: Path) -> Path:
    return prefix / f"{JOURNAL}.d"


def _settle(prefix: Path, reporter: Reporter) -> bool:
    """Whether the change stands. Safe to repeat after dying at any line."""
    work = _work(prefix)
    try:
        journal = conform(json.loads((work / "journal").read_bytes()), _Journal)
    except FileNotFoundError:
        journal = None
    except ValueError as error:
        raise ToolError(
            f"the record of an interrupted change, {work / 'journal'}, is damaged",
            hint=f"move {work} away, and run this command again",
        ) from error
    stands = journal is not None and (
        journal["phase"] == "done"
        or (journal["phase"] == "tested" and has_arrived(journal["awaits"]))
    )
    if journal and stands:
        write_durably(work / "journal", {**journal, "phase": "done"})
        for path in journal["users"]:
            if exists(work / "old" / path):
                keep_as_yours(work / "old" / path, prefix / path, reporter)
    elif journal:
        _undo(prefix, journal)
    with suppress(FileNotFoundError):
        (work / "journal").unlink()
    remove_tree(work)
    return stands


def _undo(prefix: Path, journal: _Journal) -> None:
    work = _work(prefix)
    if journal["phase"] != "clearing":
        placed = [path for path in journal["incoming"] if inside(prefix, prefix / path) == path]
        placed += [pyc for path in placed for pyc in _compiled(prefix, path)]
        for file in (any_length(prefix / path) for path in placed):
            with suppress(FileNotFoundError, NotADirectoryError):
                # Only where needed: the file is a hard link to the cache's copy.
                if os.name == "nt":
                    make_writable(file)
                file.unlink()
        _prune(prefix, placed)
        write_durably(work / "journal", {**journal, "phase": "clearing"})
    merge_back(work / "old", prefix)


def _compiled(prefix: Path, path: str) -> list[str]:
    """Left behind, these would keep a removed package's folder importable."""
    folder, _, name = path.rpartition("/")
    cache = f"{folder}/__pycache__".lstrip("/")
    if not name.endswith(".py") or not any_length(prefix / cache).is_dir():
        return []
    names = os.listdir(any_length(prefix / cache))  # noqa: PTH208 (There are thousands of these.)
    return [f"{cache}/{each}" for each in names if each.startswith(name[:-2])]


def _prune(prefix: Path, paths: Iterable[str]) -> None:
    folders = {path[:at] for path in paths for at, char in enumerate(path) if char == "/"}
    for folder in sorted(folders, key=len, reverse=True):
        with suppress(OSError):
            if not is_link(prefix / folder):
                any_length(prefix / folder).rmdir()


def inside(prefix: Path, file: Path | str) -> str | None:
    """Its path within the environment, through no link. None if it lies outside."""
    folder, name = os.path.split(file)
    real = Path(os.path.realpath(folder), name)
    return real.relative_to(prefix).as_posix() if real.is_relative_to(prefix) else None
