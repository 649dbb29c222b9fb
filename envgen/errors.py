"""Errors that users see, and the exit status of each."""

from __future__ import annotations

import difflib
import errno
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum

NETWORK_HINT = (
    "check your connection and your proxy, mirror and certificate settings, then run it again"
)
HIDDEN = "****"
# A password may hold any character, so a login runs to the last @.
_LOGIN = re.compile(
    r"""(?<=://)(?:
        # user:password, with spaces in it, or cut off before its @. A port is not a password.
        [^\s/@:\[]*:(?!\d*(?:[/?#\s'"`),>]|[.:;]?$|[.:;]\s))(?:(?:(?!://).){0,2000}@|\S*)
        # A port or no password: the same, within one word. Files and git revisions are not logins.
        | (?!/)(?![^\s:@]*\.git@)\S{0,2000}@
    )""",
    re.VERBOSE | re.MULTILINE,
)
# In a git address, an @ after the path starts a revision, and ssh's `git@` is everyone's account.
_GIT_WITHOUT_LOGIN = re.compile(
    r"""((?:git\+ssh|ssh)://[\w.-]+@[\w.-]+(?::\d+)?/[\w./~@+-]*(?![^\s'"`]*@)
    | git(?:\+\w+)?://[\w.-]+(?::\d+)?/[\w./~%+-]+@[\w./+-]+(?![^\s'"`]*@))""",
    re.VERBOSE,
)
# The path of what can only be an index, up to its `simple` if it has one.
_INDEX_PATH = re.compile(
    r"""(https?://[^\s/]{1,300})(/[^\s'"`]{0,500}?)(?=/\+?simple\b)
    | ((?:index-url|find-links|-i|-f)[ =]+https?://[^\s/]{1,300})(/[^\s'"`]*)""",
    re.VERBOSE,
)
# Nothing marks a token in a path. It is told from a name by its length and its mix of characters.
_TOKEN = re.compile(
    r"(?=.*\d)(?=.*[A-Za-z]).*[A-Za-z0-9]{8}.*"
    r"|(?=.*[a-z][A-Z].*[a-z][A-Z]).{10,}"
    r"|(?=.*\d.*[A-Za-z].*\d|.*[A-Z]).{16,}"
    r"|.*(?:[A-Za-z0-9]{16}|(?i:token|secret)).*"
)
_known_tokens: set[str] = set()
_URL_TOKEN = re.compile(r"(?<=/t/)[\w-]{8,}(?=/)")
_QUERY_SECRET = re.compile(r"(?i)(?<=[?&])([\w-]{0,40}(?:token|key|secret|sig|pass)[\w-]*=)[^&\s]+")


class ExitCode(IntEnum):
    OK = 0
    FAULT = 1
    BAD_INPUT = 2
    NO_FIT = 3
    TOOL_FAILED = 4
    # Only from `envgen run`, and as a shell has them.
    CANNOT_RUN = 126
    NOT_FOUND = 127
    INTERRUPTED = 130


class EnvgenError(Exception):
    """A one-line message, lines of detail, and the next step."""

    exit_code = ExitCode.FAULT

    def __init__(
        self,
        message: str,
        *,
        details: Iterable[str] = (),
        hint: str = "",
        solver_text: Iterable[str] = (),
    ) -> None:
        self.message = redact(message)
        # Among the details for a program; a terminal shows it only under --verbose.
        self.solver_text = tuple(redact(line) for line in solver_text)
        self.details = (*(redact(line) for line in details), *self.solver_text)
        self.hint = redact(hint)
        super().__init__(self.message)

    def to_json(self) -> dict[str, object]:
        return {
            "message": self.message,
            "details": list(self.details),
            "hint": self.hint,
            "exit_code": int(self.exit_code),
        }

    def __str__(self) -> str:
        lines = [self.message, *(f"  {line}" for line in self.details)]
        return "\n".join([*lines, f"hint: {self.hint}"] if self.hint else lines)


class InputError(EnvgenError):
    """An option, name or file that cannot be understood."""

    exit_code = ExitCode.BAD_INPUT


class NoFitError(EnvgenError):
    """No stack or package set satisfies the target."""

    exit_code = ExitCode.NO_FIT


class ToolError(EnvgenError):
    """An index, solver, installer or disk failed."""

    exit_code = ExitCode.TOOL_FAILED


def tokens_in(path: str) -> list[str]:
    """The parts of an index's path that may be secret."""
    return [part for part in path.split("/") if _TOKEN.fullmatch(part[:200])]


def keep_secret(tokens: Iterable[str]) -> None:
    """Hide these from now on in any address, such as those of an index's files."""
    _known_tokens.update(tokens)


def redact(text: str) -> str:
    """Hide passwords and tokens inside addresses."""
    if "://" in text:
        pieces = _GIT_WITHOUT_LOGIN.split(text)
        pieces[::2] = [_LOGIN.sub(_hidden_login, piece) for piece in pieces[::2]]
        text = _INDEX_PATH.sub(_hidden_path, "".join(pieces))
        for token in sorted(_known_tokens.copy(), key=len, reverse=True):
            text = re.sub(rf"(?<=/){re.escape(token)}(?![\w-])", HIDDEN, text)
    return _QUERY_SECRET.sub(rf"\1{HIDDEN}", _URL_TOKEN.sub(HIDDEN, text))


def _hidden_login(login: re.Match[str]) -> str:
    return f"{HIDDEN}@" if login[0].endswith("@") else HIDDEN


def _hidden_path(match: re.Match[str]) -> str:
    start, path = filter(None, match.groups())
    return start + "/".join(HIDDEN if tokens_in(part) else part for part in path.split("/"))


def excerpt(text: str, length: int = 80) -> str:
    """The start of a user's text. Cutting first would leave half a password unrecognised."""
    return redact(text)[:length]


@contextmanager
def explained() -> Iterator[None]:
    """Whatever the system refuses inside becomes an error with a cause and a next step."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        where = f"{excerpt(str(error.filename), 200)}: " if error.filename else ""
        message = f"{where}{error.strerror or error}"
        if error.errno in (errno.ENAMETOOLONG, errno.ELOOP, errno.ENOTDIR):
            raise InputError(message, hint="check the path") from error
        raise ToolError(
            message, hint="check the path, its permissions and the free space"
        ) from error


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A question naming the closest choice, or nothing when none is close."""
    close = difflib.get_close_matches(word.lower(), list(choices), n=1)
    return f"did you mean {close[0]}?" if close else ""
