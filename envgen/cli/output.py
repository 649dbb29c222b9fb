"""Results go to standard output; progress, warnings and errors to standard error."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TextIO

from envgen.base import process
from envgen.errors import EnvgenError, redact
from envgen.report import Reporter

_COLOURS = {"error": "1;31", "warning": "1;33", "hint": "1;36", "info": "1;36", "bold": "1"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_WIDEST = 100


def styled(text: str, style: str, stream: TextIO | None = None) -> str:
    # Windows' old console shows colour codes as text; its newer terminals set these variables.
    capable = os.name != "nt" or "WT_SESSION" in os.environ or "TERM_PROGRAM" in os.environ
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not capable
    if plain or not (stream or sys.stdout).isatty():
        return text
    return f"\x1b[{_COLOURS[style]}m{text}\x1b[0m"


def say(text: str = "", first: str = "", rest: str | None = None, error: bool = False) -> None:
    """One paragraph, wrapped on a terminal and left whole in a pipe, where it may be searched."""
    stream = sys.stderr if error else sys.stdout
    text = _CONTROL.sub("?", redact(text))
    width = min(shutil.get_terminal_size().columns - 1, _WIDEST) if stream.isatty() else sys.maxsize
    indent = " " * len(first) if rest is None else rest
    if len(first) + len(text) > width:
        wrapper = textwrap.TextWrapper(max(width, 30), first, indent)
        wrapper.break_long_words = wrapper.break_on_hyphens = False
        text = wrapper.fill(text)[len(first) :]
    label = first.rstrip(": ")
    print(styled(first, label, stream) if label in _COLOURS else first, text, sep="", file=stream)


def heading(text: str) -> None:
    print(styled(text, "bold"))


def bullets(lines: Iterable[str]) -> None:
    for line in lines:
        say(line, "  - ")


def table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print(indent + "  ".join(cells).rstrip())


def show_json(value: object) -> None:
    print(json.dumps(_redacted(value), indent=2))


def _redacted(value: object) -> object:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def show_error(error: EnvgenError) -> None:
    hidden = () if process.is_watched() else error.solver_text
    details = [line for line in error.details if line not in hidden]
    say(error.message, "error: ", "  ", error=True)
    for line in details:
        say(line, "  ", error=True)
    if hidden:
        say("(--verbose shows the package solver's own words)", "  ", error=True)
    if error.hint:
        say(error.hint, "hint: ", "  ", error=True)


def command(lead: str, words: str) -> None:
    """On one line, since a wrapped command cannot be pasted."""
    print(lead, _CONTROL.sub("?", redact(words)))


def show_traced(text: str) -> None:
    """In one write, since solvers run side by side."""
    sys.stderr.write(_CONTROL.sub("?", text) + "\n")


class Console(Reporter):
    def __init__(self) -> None:
        # What a program draws for itself cannot be redacted or repeated.
        self.shows_progress = sys.stderr.isatty() and not process.is_watched()

    def step(self, message: str) -> None:
        say(f"{message}...", error=True)

    def notice(self, message: str) -> None:
        say(message, "", "  ", error=True)

    def warning(self, message: str) -> None:
        say(message, "warning: ", "  ", error=True)
