"""How a solver says no."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from envgen.base.wording import listing
from envgen.errors import ToolError
from envgen.model.conflict import Conflict, Kind

_MOST_CAUSES = 5
OFFLINE_HINT = "the cache does not hold enough for this: run it once without --offline"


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


_NO_ROOM = re.compile(r"(?i)no space left|file too large|disk quota exceeded|not enough space on")
_NO_ACCESS = re.compile(r"(?i)read-only file system|permission denied \(os|access is denied\. \(os")
_FILE_SIZE_SIGNAL = -25


def disk_failure(
    code: int | None,
    text: str,
    cache: str,
    variable: str,
    details: Sequence[str],
    only_room: bool = False,
) -> ToolError | None:
    """Both solvers quote the system's own words for these."""
    if code == _FILE_SIZE_SIGNAL or _NO_ROOM.search(text):
        return ToolError(
            f"there is no space to write {cache} or the packages",
            solver_text=details[:4],
            hint=f"free some space or raise your quota, or point {variable} at another disk",
        )
    if not only_room and _NO_ACCESS.search(text):
        return ToolError(
            f"you may not write {cache} or the packages",
            solver_text=details[:4],
            hint=f"check that folder's permissions, or point {variable} at one of your own",
        )
    return None


def login_failure(server: str, settings: str) -> ToolError:
    return ToolError(
        f"{server} answers with a login page",
        hint=f"sign in to your network or VPN, or put a password or token in {settings}",
    )


_NETWORK_CAUSES = {
    r"certificate|UnknownIssuer": "Its certificate is not one that this machine trusts",
    r"dns error|lookup address|name resolution": "Its name is not known on this network",
    r"connection refused|actively refused": "It refused the connection",
    r"timed? ?out|no reply for": "It did not answer in time",
    r"\b(?:[45]\d\d) [A-Z][A-Za-z ]*[a-z]": "It answered: {}",
    r"connection (?:reset|closed)|response body|end of file": "The connection was cut off",
}


def network_cause(text: str) -> list[str]:
    """The address that failed, and why, out of either solver's chain of errors."""
    address = re.search(r"\w+://[^\s`'\")]+", text)
    lines = [f"The address is {address[0].rstrip('.,:')}"] if address else []
    for pattern, cause in _NETWORK_CAUSES.items():
        if found := re.search(pattern, text, 0 if "{}" in cause else re.IGNORECASE):
            return [*lines, f"{cause.format(found[0])}."]
    return lines
