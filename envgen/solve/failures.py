"""How a solver says no."""

from __future__ import annotations

import platform
import re
from collections.abc import Iterable, Sequence

from envgen.base.wording import listing
from envgen.errors import ToolError
from envgen.model.conflict import Conflict, Kind

_MOST_CAUSES = 5


class Unsatisfiable(Exception):
    """Carries a conflict out of a solver's adapter. Outside `solve`, conflicts are returned."""

    def __init__(self, conflict: Conflict) -> None:
        self.conflict = conflict
        super().__init__(*conflict.detail)


def conflict_in(
    lines: Sequence[str], gist: Iterable[str], asked: Iterable[str], *, missing: bool
) -> Conflict:
    """For adapters: the packages that a solver's text names tell the kind of conflict."""
    words = set(re.findall(r"[a-z0-9_](?:[\w.-]*\w)?", " ".join(lines).lower()))
    on_cuda = any(word.startswith("nvidia-") or word == "cudnn" for word in words)
    kind: Kind = "cuda" if on_cuda else "missing" if missing else "versions"
    involved = tuple(name for name in asked if name in words)
    detail = tuple(dict.fromkeys(gist))[:_MOST_CAUSES]
    if not detail and involved:
        detail = (f"No versions of {listing(involved)} can be installed together here.",)
    return Conflict(kind, detail, involved, solver_text=tuple(lines[:20]))


_NO_ROOM = re.compile(r"(?i)no space left|file too large|disk quota exceeded")
_NO_ACCESS = re.compile(r"(?i)read-only file system|permission denied \(os")
# Windows words its errors in the user's language, so only their numbers can be relied on.
_NO_ROOM_ON_WINDOWS = re.compile(r"(?:os error|WinError) (?:39|112|1295)\b")
_NO_ACCESS_ON_WINDOWS = re.compile(r"os error (?:5|19)\b")
_FILE_SIZE_SIGNAL = -25


def disk_failure(
    code: int | None,
    text: str,
    cache: str,
    variable: str,
    details: Sequence[str],
    only_room: bool = False,
) -> ToolError | None:
    """Both solvers quote the system's own words and numbers for these."""
    on_windows = platform.system() == "Windows"
    no_room = _NO_ROOM.search(text) or (on_windows and _NO_ROOM_ON_WINDOWS.search(text))
    no_access = _NO_ACCESS.search(text) or (on_windows and _NO_ACCESS_ON_WINDOWS.search(text))
    if code == _FILE_SIZE_SIGNAL or no_room:
        return ToolError(
            f"there is no space to write {cache} or the packages",
            solver_text=details[:4],
            hint=f"free some space or raise your quota, or point {variable} at another disk",
        )
    if no_access and not only_room:
        return ToolError(
            f"you may not write {cache} or the packages",
            solver_text=details[:4],
            hint=f"check that folder's permissions, or point {variable} at one of your own",
        )
    return None
