"""The day on which a project's code was last changed, from git."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from envgen.base import process
from envgen.errors import ToolError

_SECONDS = 20
# Past this many files, or characters on a command line, any file of code counts.
_MOST_PATHS, _LONGEST_LINE = 200, 20_000
_ANY_CODE = (":(icase)*.py", ":(icase)*.ipynb", ":(icase)*.r", ":(icase)*.rmd")
# A repository's own settings can name programs for git to run. `rev-list` heeds none of those for
# showing a commit, and these stop it from fetching the objects that a partial clone lacks.
_HARMLESS = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}


def repository_of(folder: Path) -> Path | None:
    """The top of the working tree that holds it. A home folder under git is no project."""
    for each in (folder, *folder.parents):
        if each == Path.home():
            break
        if (each / ".git").exists():
            return each
    return None


def last_change(root: Path, files: Sequence[str]) -> str | None:
    """None without git, or where no commit has these files. HEAD's own day is often years later."""
    git = _git()
    if not git or not files or not repository_of(root.absolute()):
        return None
    paths: Sequence[str] = [f":(literal){name}" for name in files]
    if len(paths) > _MOST_PATHS or sum(map(len, paths)) > _LONGEST_LINE:
        paths = _ANY_CODE
    command = [git, "--no-pager", "-c", "core.fsmonitor=false", "-C", str(root), "rev-list"]
    # A git hook that runs envgen has set these for its own repository.
    inherited = dict.fromkeys(("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"))
    try:
        result = process.run(
            [*command, "--max-count=1", "--no-merges", "--format=%at", "HEAD", "--", *paths],
            timeout=_SECONDS,
            env={**inherited, **_HARMLESS},
        )
        return datetime.fromtimestamp(int(result.stdout.split()[-1]), UTC).date().isoformat()
    except (ToolError, IndexError, ValueError, OverflowError, OSError):
        return None


def _git() -> str | None:
    """Windows would look in the current folder first, which may be the project's."""
    folders = (Path(each) for each in os.get_exec_path())
    programs = (each / ("git.exe" if os.name == "nt" else "git") for each in folders)
    return next((str(p) for p in programs if p.is_absolute() and shutil.which(p)), None)
