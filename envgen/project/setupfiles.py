"""Read the literal lists in setup.py and setup.cfg."""

from __future__ import annotations

import ast
import configparser
import re
import warnings
from collections.abc import Generator, Iterator
from pathlib import Path

from envgen.errors import InputError
from envgen.project.lines import Kind, Line, included_lines, locate

_KEYS: dict[str, Kind] = {
    "install_requires": "pip",
    "extras_require": "optional",
    "python_requires": "python",
}
# Names that stand for each other can multiply without end.
_MOST_STEPS = 20_000


def setup_cfg_lines(path: Path, text: str) -> Iterator[Line]:
    parser = configparser.ConfigParser(
        interpolation=None, strict=False, inline_comment_prefixes="#"
    )
    try:
        parser.read_string(text)
    except configparser.Error as error:
        line = getattr(error, "lineno", None) or getattr(error, "errors", [(1,)])[0][0]
        raise InputError(
            f"{path}:{line}: not a valid setup.cfg line", hint="check this line"
        ) from error
    for section in parser.sections():
        for key, value in parser.items(section):
            own = _KEYS.get(key.replace("-", "_")) if section == "options" else None
            kind = "optional" if section == "options.extras_require" else own
            if kind == "pip" and value.startswith("file:"):
                where = locate(path, text, key, kind).where
                for name in value.removeprefix("file:").split(","):
                    yield from included_lines(name.strip(), where, path, set())
            elif kind:
                # On one line, semicolons part the entries.
                entries = value.split("\n" if "\n" in value or re.search("[\"']", value) else ";")
                yield from (locate(path, text, e.strip(), kind) for e in entries if e.strip())


def setup_py_lines(path: Path, text: str) -> Iterator[Line]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(
            f"{path}:{getattr(error, 'lineno', None) or 1}: not valid Python 3",
            hint="copy its packages into a requirements.txt, and give that",
        ) from error
    literals = _Literals(path, tree)
    for key, node in dict(_arguments(tree)).items():
        try:
            yield from literals.lines(node, _KEYS[key])
        except (InputError, RecursionError) as error:
            if key == "install_requires":
                raise literals.refusal(node) from error


def _arguments(tree: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """As keywords of a call, or as keys of a dict that is passed to one."""
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword) and node.arg in _KEYS:
            yield node.arg, node.value
        elif isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if (
                    isinstance(key, ast.Constant)
                    and isinstance(key.value, str)
                    and key.value in _KEYS
                ):
                    yield key.value, value


class _Literals:
    """Follows lists, sums and names that the file sets at its top level."""

    def __init__(self, path: Path, tree: ast.Module) -> None:
        self._path, self._tree, self._steps = path, tree, 0

    def lines(self, node: ast.expr | None, kind: Kind) -> Iterator[Line]:
        self._steps += 1
        parts: list[ast.expr]
        if node is None or self._steps > _MOST_STEPS:
            raise self.refusal(node)
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            entries = (entry.partition(" #")[0].strip() for entry in node.value.split("\n"))
            where = f"{self._path}:{node.lineno}"
            yield from (Line(where, kind, e) for e in entries if e and not e.startswith("#"))
            return
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            parts = node.elts
        elif isinstance(node, ast.Dict):
            parts = node.values
        elif isinstance(node, ast.Starred):
            parts = [node.value]
        elif isinstance(node, ast.BinOp) and _is_sum_of_lists(node):
            parts = [node.left, node.right]
        elif isinstance(node, ast.Name):
            parts = yield from self._values_of(node)
        else:
            raise self.refusal(node)
        for part in parts:
            yield from self.lines(part, kind)

    def _values_of(self, name: ast.Name) -> Generator[Line, None, list[ast.expr]]:
        """What the name is set to. Each place that changes it by running code is reported."""
        values: list[ast.expr] = []
        for statement in self._tree.body:
            for node in ast.walk(statement):
                target, value, replaces = _change(node)
                if not isinstance(target, ast.Name) or target.id != name.id or value is None:
                    continue
                if node is statement or node is getattr(statement, "value", None):
                    values = [value] if replaces else [*values, value]
                else:
                    yield Line(f"{self._path}:{target.lineno}", "code", ast.unparse(node))
        if not values:
            raise self.refusal(name)
        return values

    def refusal(self, node: ast.expr | None) -> InputError:
        return InputError(
            f"{self._path}:{node.lineno if node else 1}: install_requires is worked out by code, "
            "which envgen does not run",
            hint="give the file that it reads, or copy its packages into a requirements.txt",
        )


def _is_sum_of_lists(node: ast.BinOp) -> bool:
    joins_text = isinstance(node.left, ast.Constant) or isinstance(node.right, ast.Constant)
    return isinstance(node.op, ast.Add) and not joins_text


def _change(node: ast.AST) -> tuple[ast.expr | None, ast.expr | None, bool]:
    """What a statement sets or extends, with which value, and whether that replaces the old."""
    if isinstance(node, ast.Assign):
        return node.targets[0], node.value, True
    if isinstance(node, ast.AnnAssign | ast.AugAssign):
        return node.target, node.value, isinstance(node, ast.AnnAssign)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.args:
        is_growth = node.func.attr in ("append", "extend")
        return node.func.value if is_growth else None, node.args[0], False
    return None, None, False
