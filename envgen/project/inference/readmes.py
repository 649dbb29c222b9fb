"""Read a README: its install commands, and the versions that it states."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from markdown_it import MarkdownIt
from packaging.utils import canonicalize_name

from envgen.base.textfile import read_text
from envgen.catalog.imports import import_facts
from envgen.project.inference.facts import Mention, Source
from envgen.project.inference.shell import shell_mentions

_STATEMENT = re.compile(
    r"""(?ix)(?<![\w./-])(?P<name>[a-z][a-z0-9]*?(?:[-_][a-z]+){0,3})
    [\s:(|,]{0,4}(?:(?:version|ver\.?|is)[\s:]{0,3})?
    (?P<operator>[<>=~]=|[<>=≥≤])?[\s-]?[vr]?
    (?P<version>\d{1,2}\.(?:x|\d{1,2}(?:\.\d{1,2})?))(?:\.x)?(?![\d%]|\.\d)
    (?P<onward>\s?\+|\s(?:or|and)\s(?:later|higher|newer|above|greater|up))?
    (?:\s?(?:-|~|to)\s?v?(?P<last>\d{1,2}\.\d{1,2}))?"""
)
# "TensorFlow 1.x is not supported" states no version to use.
_DENIAL = re.compile(r"(?i)\b(?:not|no longer|never|incompatible|unsupported)\b|n't\b")
_CLAUSE_END = re.compile(r"[.,;!]\s|\s\(|\bbut\b")
_ALSO_CALLED = {"tf": "tensorflow", "cuda-toolkit": "cuda", "cudatoolkit": "cuda"}
_OPERATORS = {"≥": ">=", "≤": "<=", ">": ">="}
# A sentence that merely speaks of `pip install` would have its words taken for packages.
_COMMAND = re.compile(
    r"\W*(?:\d\W+)?(?:sudo|pip|python|conda|mamba|micromamba|uv|git|cd|export|set|KERAS_BACKEND)"
)
_LONGEST_LINE = 2000


def read_readme(path: Path, name: str) -> Source:
    text = read_text(path)
    is_markdown = path.suffix.lower() in (".md", ".markdown")
    mentions: list[Mention] = []
    for number, line, commands in _markdown_lines(text) if is_markdown else _plain_lines(text):
        where = f"{name}:{number}"
        advised = [each for text in commands for each in shell_mentions(text, where, "advises")]
        mentions += advised or _statements(line[:_LONGEST_LINE], where)
    return Source(name, mentions=tuple(mentions))


def _plain_lines(text: str, first: int = 1) -> Iterator[tuple[int, str, list[str]]]:
    """Each line with its number, and the parts of it that may be commands."""
    lines = enumerate(text.split("\n"), first)
    for number, line in lines:
        while line.endswith("\\"):
            line = f"{line[:-1]} {next(lines, (0, ''))[1]}"
        commands = re.findall(r"`+([^`]+)`", line) or ([line] if _COMMAND.match(line) else [])
        yield number, line.replace("`", " "), commands


def _markdown_lines(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """The same without markup, and without the addresses of links, which are full of numbers."""
    for block in MarkdownIt().parse(text):
        first = block.map[0] + 1 if block.map else 1
        if block.type in ("fence", "code_block", "html_block"):
            yield from _plain_lines(block.content, first + 1 if block.type == "fence" else first)
        elif block.children:
            shown = {"softbreak": "\n", "hardbreak": "\n", "code_inline": "`{}`", "text": "{}"}
            parts = (shown.get(part.type, "").format(part.content) for part in block.children)
            yield from _plain_lines("".join(parts), first)


def _statements(line: str, where: str) -> Iterator[Mention]:
    for clause in _CLAUSE_END.split(re.sub(r"\s\((?=[\s<>=~≥v]*\d|version)", " ", line)):
        if _DENIAL.search(clause):
            continue
        for found in _STATEMENT.finditer(clause):
            yield Mention(_subject(found["name"]), _specifier(found), where, "states")


def _subject(word: str) -> str:
    name: str = canonicalize_name(word)
    return _ALSO_CALLED.get(name) or import_facts().meant_by(name)


def _specifier(found: re.Match[str]) -> str:
    version = found["version"].lower().removesuffix(".x")
    operator = _OPERATORS.get(found["operator"], found["operator"])
    if found["last"]:
        return f">={version},<={found['last']}.99"
    if found["onward"] or operator == ">=":
        return f">={version}"
    if operator == "<=":
        return f"<={version}.99"
    return f"<{version}" if operator == "<" else f"=={version}.*"
