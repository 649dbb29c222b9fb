"""Results go to standard output; progress, warnings and errors to standard error."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TextIO

from envgen.base import process
from envgen.errors import EnvgenError, redact
from envgen.report import Reporter

if TYPE_CHECKING:
    from envgen.cli.progress import Line

_COLOURS = {"error": "1;31", "warning": "1;33", "hint": "1;36", "info": "1;36", "bold": "1"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_WIDEST = 100
_waiting: list[Line] = []


def styled(text: str, style: str, stream: TextIO | None = None) -> str:
    # Windows' old console shows colour codes as text; its newer terminals set these variables.
    capable = os.name != "nt" or "WT_SESSION" in os.environ or "TERM_PROGRAM" in os.environ
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not capable
    if plain or not (stream or sys.stdout).isatty():
        return text
    return f"\x1b[{_COLOURS[style]}m{text}\x1b[0m"


def line(text: str, stream: TextIO | None = None) -> None:
    """As it is, in the place of any progress that is showing."""
    end_progress()
    print(text, file=stream)


def end_progress() -> None:
    while _waiting:
        _waiting.pop().erase()


def _keep_the_step() -> None:
    """An installer's own progress needs a title."""
    for text in [each.text for each in _waiting]:
        say(f"{text}...", error=True)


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
    line((styled(first, label, stream) if label in _COLOURS else first) + text, stream)


def heading(text: str) -> None:
    line(styled(text, "bold"))


def bullets(lines: Iterable[str]) -> None:
    for each in lines:
        say(each, "  - ")


def table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        line(indent + "  ".join(cells).rstrip())


def show_json(value: object) -> None:
    line(json.dumps(_redacted(value), indent=2))


def _redacted(value: object) -> object:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def show_error(error: EnvgenError) -> None:
    hidden = () if process.is_watched() else error.solver_text
    details = [each for each in error.details if each not in hidden]
    say(error.message, "error: ", "  ", error=True)
    for each in details:
        say(each, "  ", error=True)
    if error.hint:
        say(error.hint, "hint: ", "  ", error=True)


def command(lead: str, words: str) -> None:
    """On one line, since a wrapped command cannot be pasted."""
    line(_CONTROL.sub("?", redact(f"{lead} {words}")))


def show_traced(text: str) -> None:
    """In one write, since solvers run side by side."""
    sys.stderr.write(_CONTROL.sub("?", text) + "\n")


class Console(Reporter):
    def __init__(self) -> None:
        # What a program draws for itself cannot be redacted or repeated.
        is_capable = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self.shows_progress = is_capable and not process.is_watched()
        process.before_sharing_the_terminal(_keep_the_step)

    def step(self, message: str) -> None:
        if not self.shows_progress:
            say(f"{message}...", error=True)
            return
        from envgen.cli.progress import Line  # `envgen run` does not wait for rich.

        end_progress()
        _waiting.append(Line(_CONTROL.sub("?", redact(message))))

    def progress(self, done: float, total: float) -> None:
        for each in _waiting:
            each.fill(done, total)

    def detail(self, message: str) -> None:
        if process.is_watched():
            say(message, "", "  ", error=True)

    def notice(self, message: str) -> None:
        self._between_steps(message, "")

    def warning(self, message: str) -> None:
        self._between_steps(message, "warning: ")

    def _between_steps(self, message: str, label: str) -> None:
        going_on = [each.text for each in _waiting]
        say(message, label, "  ", error=True)
        for text in going_on:
            self.step(text)
