"""conda's environment.yml."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from envgen.base.yamlfile import MAX_BYTES, Node, parse_yaml, plain_yaml
from envgen.catalog.platforms import Platform
from envgen.errors import InputError
from envgen.project.facts import Fact, LeftOut, NamesEnvironment
from envgen.project.file import ProjectFile
from envgen.project.readers.conda import channel_facts, conda_facts
from envgen.project.readers.requirements import line_facts, slipped

_DEPENDENCIES = re.compile(
    r"(?im)^ ?dependencies *:[ \t]*(?:\[|(?:#.*)?\n(?:[ \t]*(?:#.*)?\n)*[ \t]*- )"
)
_COMMENT_SELECTOR = re.compile(r"#\s*\[([\w ()]{1,100})\]\s*$")
_SELECTORS = {
    "linux-64": "linux linux64 unix x86 x86_64",
    "linux-aarch64": "linux unix aarch64",
    "osx-64": "osx osx64 unix x86 x86_64",
    "osx-arm64": "osx unix arm64",
    "win-64": "win win64 x86 x86_64",
}
_KNOWN_SELECTORS = {*" ".join(_SELECTORS.values()).split(), "ppc64le", "win32", "linux32"}
# These say where and for what the environment was made, which the target now decides.
_REPLACED_KEYS = ("prefix", "platforms")


def applies(file: ProjectFile) -> bool:
    is_named = re.fullmatch(r"(environment|env|conda)\b.*\.ya?ml", file.name)
    return bool(is_named) or is_environment(file.text)


def is_environment(text: str) -> bool:
    return bool(_DEPENDENCIES.search(text))


def read(file: ProjectFile) -> Iterator[Fact]:
    if len(file.text) > MAX_BYTES:
        raise InputError(
            f"{file.path} is larger than the limit of {MAX_BYTES // 1024} KB",
            hint="check that this is the file you meant",
        )
    root = parse_yaml(plain_yaml(file.text), str(file.path)).value
    if not isinstance(root, dict) or "dependencies" not in map(str.lower, root):
        raise InputError(f"{file.path} has no dependencies: key", hint="check its indentation")
    lines = file.text.split("\n")
    for key, node in ((key.lower(), node) for key, node in root.items()):
        if key == "dependencies":
            for item in _selected(node, lines, file.platform):
                yield from _dependency(item, file, lines)
        elif key == "channels":
            for item in _selected(node, lines, file.platform):
                yield from channel_facts(str(item.plain()), file.at(item.line))
        elif key == "name" and isinstance(node.value, str):
            yield NamesEnvironment(file.at(node.line), node.value.strip())
        elif key not in _REPLACED_KEYS and node.value:
            # A misplaced pip: holds packages.
            why = "it belongs under dependencies:" if key == "pip" else "envgen has no such key"
            yield LeftOut(file.at(node.line), f"{key}:", why, is_loss=key == "pip")


def _dependency(node: Node, file: ProjectFile, lines: list[str]) -> Iterator[Fact]:
    origin = file.at(node.line)
    if isinstance(node.value, str):
        # YAML folds the lines that are indented under an entry into it.
        if folded := re.match(r"(\S+) +- ", node.value):
            raise InputError(
                f"{origin}: the lines indented under {folded[1][:40]!r} are not a list",
                hint="write `- pip:`, with a colon, or indent them as the others are",
            )
        yield from conda_facts(node.value.strip(), origin)
        return
    if not isinstance(node.value, dict) or [key.lower() for key in node.value] != ["pip"]:
        raise InputError(f"{origin}: expected a package or pip:", hint="check this line")
    for item in _selected(next(iter(node.value.values())), lines, file.platform):
        origin = file.at(item.line)
        if not isinstance(item.value, str):
            raise InputError(f"{origin}: expected a requirement", hint="check this line")
        slip = slipped(item.value, origin)
        yield from [slip] if slip else line_facts(item.value, origin, file)


def _selected(node: Node, lines: list[str], platform: Platform) -> Iterator[Node]:
    """A list's items, but for those that `# [win]` or `sel(win):` keeps to another system."""
    for item in node.value if isinstance(node.value, list) else [node]:
        comment = _COMMENT_SELECTOR.search("".join(lines[item.line - 1 : item.line]))
        if item.value is None or (comment and _holds(comment[1], platform) is False):
            continue
        key = next(iter(item.value), "") if isinstance(item.value, dict) else ""
        selector = re.fullmatch(r"sel\((.{1,100})\)", key)
        holds = _holds(selector[1], platform) if selector else None
        if holds is None:
            yield item
        elif holds and isinstance(item.value, dict):
            yield from _selected(item.value[key], lines, platform)


def _holds(selector: str, platform: Platform) -> bool | None:
    """None for brackets that are no selector, and so only a comment."""
    true = _SELECTORS[platform.conda_subdir].split()

    def value(node: ast.expr) -> bool:
        if isinstance(node, ast.Name) and node.id in _KNOWN_SELECTORS:
            return node.id in true
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return not value(node.operand)
        if isinstance(node, ast.BoolOp):
            parts = [value(each) for each in node.values]
            return all(parts) if isinstance(node.op, ast.And) else any(parts)
        raise SyntaxError

    try:
        return value(ast.parse(selector.strip(), mode="eval").body)
    except (SyntaxError, ValueError):
        return None
