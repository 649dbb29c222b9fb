"""A syntax tree for any text: Python 3, Python 2, or code with broken lines."""

from __future__ import annotations

import ast
import re
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from parso.python.tokenize import tokenize
from parso.utils import parse_version_string

_FILE_NAME = "envgen-reads-this"
# A user's `"\d"` is not for envgen to warn about.
warnings.filterwarnings("ignore", module=_FILE_NAME)
# Some patches of Python 3.11 and 3.12 raise SystemError when two threads parse at once.
_PARSING = threading.Lock()
_REFUSALS = (SyntaxError, ValueError, RecursionError, MemoryError)
_LONGEST_REPAIR = 10_000

# Each form that only Python 2 accepts, and one with the same names that Python 3 does.
_PYTHON_2 = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(^|[:;]\s*)(?:print|exec)(?:\s+(?![\s=(.])|(?=['\"]))", r"\1_ = "),
        (r"^(except\b.*),\s*\w+\s*:", r"\1:"),
        (r"(^|[:;]\s*)raise\s+([\w.]+)\s*,", r"\1_ = \2,"),
        (r"`([^`\n]+)`", r"(\1)"),
        (r"<>", "!="),
        (r"\b(\d+|0[xX][\da-fA-F]+)[lL]\b", r"\1"),
        (r"(?<![\w.])0+(?=[1-7][0-7]*\b)", ""),
        (r"\b[uU][rR](?=['\"])", "r"),
        (r"\blambda\s*\(([\w\s,]+)\)\s*:", r"lambda \1:"),
    )
]
# What must stand before and after a clause for it to parse alone.
_AROUND = {
    "elif": ("if 0: pass\n", ""),
    "else": ("if 0: pass\n", ""),
    "except": ("try: pass\n", ""),
    "finally": ("try: pass\n", ""),
    "try": ("", "\nfinally: pass"),
}
_STARTS_ANEW = re.compile(r"\s*(?:import|def|class|from\s+[\w.]+\s+import)\b")


@dataclass
class Parsed:
    body: list[ast.stmt]
    python2_line: int | None = None
    broken_line: int | None = None


def parse(text: str) -> Parsed:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    try:
        return Parsed(_tree(text))
    except _REFUSALS as error:
        parsed = _statement_by_statement(text)
        if isinstance(error, TabError):
            parsed.python2_line = parsed.python2_line or error.lineno
        if not parsed.python2_line and not parsed.broken_line:
            parsed.broken_line = getattr(error, "lineno", None) or 1
        return parsed


def _tree(text: str) -> list[ast.stmt]:
    with _PARSING:
        return ast.parse(text, _FILE_NAME).body


def _statement_by_statement(text: str) -> Parsed:
    """Parse each statement alone, and nest them by their indentation."""
    parsed = Parsed([])
    blocks = [_Block(-1, parsed.body)]
    for line, indent, source, opens in _statements(text):
        while indent <= blocks[-1].indent:
            blocks.pop()
        word = re.split(r"\W", source, maxsplit=1)[0]
        nodes = _alone(source, word, opens, line)
        if nodes is None and (nodes := _alone(_from_python_2(source), word, opens, line)):
            parsed.python2_line = parsed.python2_line or line
        if nodes:
            inside = blocks[-1].add(nodes, word)
            if opens:
                blocks.append(_Block(indent, inside))
        else:
            parsed.broken_line = parsed.broken_line or line
    return parsed


def _statements(text: str) -> Iterator[tuple[int, int, str, bool]]:
    """Each one's line, indentation and text, and whether it opens a block.

    parso's tokenizer finds where they end, as it carries on after any error.
    """
    lines = text.split("\n")
    first = last = None
    for token in tokenize(text + "\n", version_info=parse_version_string("3.11")):
        if token.type.name in ("INDENT", "DEDENT", "ERROR_DEDENT"):
            continue
        row = token.start_pos[0]
        ended = token.type.name in ("NEWLINE", "ENDMARKER")
        # An import or a definition ends a statement whose bracket was left open.
        if first and last and (ended or _starts_anew(lines, row, last.start_pos[0])):
            start, column = first.start_pos
            source = "\n".join(lines[start - 1 : row if ended else row - 1])
            indent = len(source[:column].expandtabs())
            yield start, indent, source[column:], last.string == ":"
            first = None
        if not ended:
            first, last = first or token, token


def _starts_anew(lines: list[str], row: int, previous_row: int) -> bool:
    return previous_row < row <= len(lines) and bool(_STARTS_ANEW.match(lines[row - 1]))


def _from_python_2(source: str) -> str:
    if len(source) <= _LONGEST_REPAIR:
        for pattern, replacement in _PYTHON_2:
            source = pattern.sub(replacement, source)
    return source


def _alone(source: str, word: str, opens: bool, line: int) -> list[ast.stmt] | None:
    before, after = _AROUND.get(word, ("", ""))
    if opens:
        after = f"\n pass{after}"
    elif source.startswith("@"):
        source = source[1:]
    try:
        nodes = _tree(before + source + after)
    except _REFUSALS:
        return None
    return [ast.increment_lineno(node, line - 1 - before.count("\n")) for node in nodes]


@dataclass
class _Block:
    indent: int
    body: list[ast.stmt]
    # The statement that an `elif`, `else`, `except` or `finally` would continue.
    latest: ast.stmt | None = None

    def add(self, nodes: list[ast.stmt], word: str) -> list[ast.stmt]:
        """Take a statement or a clause, and return the body that it opens."""
        node = nodes[0]
        if isinstance(node, ast.Try) and isinstance(self.latest, ast.Try) and word != "try":
            self.latest.handlers += node.handlers
            self.latest.finalbody += node.finalbody
            return node.handlers[0].body if node.handlers else self.latest.finalbody
        body = self.body
        if isinstance(node, ast.If) and word in ("elif", "else"):
            body, nodes = getattr(self.latest, "orelse", body), node.orelse
        body += nodes
        self.latest = nodes[-1]
        return getattr(self.latest, "body", body)
