"""The last Python traceback in a command's output, and the user's own lines in it."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from envgen.base.textfile import read_text
from envgen.errors import InputError
from envgen.pycode.facts import Code
from envgen.pycode.reading import read_cells

_START = "Traceback (most recent call last):"
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FRAME = re.compile(r'(?m)^ +File "(.+)", line (\d{1,9})(?:, in (.+))?$')
_ERROR = re.compile(r"(?m)^[\w.]+(?:Error|Exception|Exit|Interrupt)\b.*")
_INSTALLED = re.compile(
    r"(?i)[/\\](?:site|dist)-packages[/\\]|[/\\]lib[/\\]python\d|\\lib\\|^<frozen"
)
# Another run has other addresses, temporary files and times.
_VARYING = re.compile(r"0x[0-9a-f]+|\S*[/\\]\S*|\d+")
_CHAINED = ("another exception occurred:", "cause of the following exception:")


@dataclass(frozen=True)
class Frame:
    file: str
    line: int
    function: str

    def __str__(self) -> str:
        return f"{Path(self.file).name}:{self.line}"


@dataclass(frozen=True)
class Failure:
    # The outermost first, without those of Python and of installed packages.
    own: tuple[Frame, ...] = ()
    # The exception's first line, or else the last line of the output.
    error: str = ""
    # The traceback, with those of the exceptions that led to it.
    text: str = ""
    # Whether the user's own line raised it, and no library.
    ends_in_own: bool = False

    @property
    def files(self) -> list[Path]:
        """The user's Python files that it passed through, and that can be read from here."""
        paths = dict.fromkeys(Path(frame.file) for frame in self.own)
        return [path for path in paths if path.suffix == ".py" and os.path.isfile(path)]  # noqa: PTH113

    def is_past(self, earlier: Failure) -> bool:
        """Whether this run got further than that one."""
        for now, then in zip(self.own, earlier.own, strict=False):
            if (now.file, now.function) != (then.file, then.function):
                return self._differs_from(earlier)
            if now.line != then.line:
                return now.line > then.line
        has_same_lines = earlier.own and len(self.own) <= len(earlier.own)
        return not has_same_lines and self._differs_from(earlier)

    def _differs_from(self, other: Failure) -> bool:
        return _VARYING.sub("", self.error) != _VARYING.sub("", other.error)


def failure_in(output: str) -> Failure:
    *before, last = _COLOUR.sub("", output).replace("\r\n", "\n").split(_START)
    frames = list(_FRAME.finditer(last)) if before else []
    if not frames:
        return Failure(error=last.strip().rpartition("\n")[2])
    chain = [last]
    while before[1:] and before[-1].rstrip().endswith(_CHAINED):
        chain.insert(0, before.pop())
    error = _ERROR.search(last, frames[-1].end())
    files = [m[1] for m in frames if not _INSTALLED.search(m[1])]
    own = (Frame(_located(m[1], files), int(m[2]), m[3] or "") for m in frames if m[1] in files)
    return Failure(
        tuple(own),
        error[0] if error else last.strip().rpartition("\n")[2],
        _START + _START.join(chain),
        not _INSTALLED.search(frames[-1][1]),
    )


def _located(file: str, others: Sequence[str]) -> str:
    """After the program has changed its folder, a short path is most likely beside another's."""
    places = (file, *(str(Path(other).parent / file) for other in reversed(others)))
    return next(filter(os.path.isfile, places), file)


def code_at(frame: Frame) -> tuple[Code, Code] | None:
    """What its whole file says, and its one statement. None where the file cannot be read here."""
    path = Path(frame.file)
    try:
        text = read_text(path) if path.suffix == ".py" and path.is_file() else ""
        statements = (n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.stmt))
        around = [n for n in statements if n.lineno <= frame.line <= (n.end_lineno or 0)]
        innermost = max(around, key=lambda each: (each.lineno, each.col_offset))
        for block in ("body", "orelse", "finalbody"):
            if hasattr(innermost, block):
                setattr(innermost, block, [ast.Pass()] if block == "body" else [])
        whole, statement = read_cells([text, ast.unparse(innermost)])
    except (InputError, OSError, SyntaxError, ValueError, RecursionError):
        return None
    return whole, statement
