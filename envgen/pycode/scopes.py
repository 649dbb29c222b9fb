"""What each variable stands for, as far as the text shows."""

from __future__ import annotations

import ast
import builtins
from dataclasses import dataclass, field
from typing import NamedTuple

from envgen.pycode.guards import last_word

_MOST_CANDIDATES = 40
_LONGEST_NAME = 12
_BUILTINS = frozenset(dir(builtins))


class Imported(NamedTuple):
    # Several when the code tries one import and falls back on another, or uses `import *`.
    names: tuple[str, ...]
    optional: bool = False
    is_guess: bool = False


class Literal(NamedTuple):
    """A constant. For text that is put together, its last part."""

    value: object


Meaning = Imported | Literal | None


@dataclass
class Scope:
    outer: Scope | None = None
    # None for a variable of the code's own.
    variables: dict[str, Meaning] = field(default_factory=dict)
    # Modules after `from ... import *`. Those of the project's own package start with a dot.
    starred: list[str] = field(default_factory=list)
    is_class: bool = False

    def bind(self, variable: str, meaning: Meaning, optional: bool = False) -> None:
        """A binding that may not happen leaves an earlier import standing."""
        earlier = self.variables.get(variable)
        if optional and isinstance(earlier, Imported):
            if not isinstance(meaning, Imported):
                return
            names = tuple(dict.fromkeys(earlier.names + meaning.names))[:_MOST_CANDIDATES]
            meaning = Imported(names, is_guess=len(names) > 1)
        elif variable in self.variables and _is_switch(meaning):
            meaning = None
        self.variables[variable] = meaning

    def star(self, module: str) -> None:
        if module not in self.starred and len(self.starred) < _MOST_CANDIDATES:
            self.starred.insert(0, module)

    def look_up(self, variable: str) -> Meaning:
        scope = self
        while variable not in scope.variables:
            if scope.outer is None:
                if not scope.starred or variable in _BUILTINS or variable.startswith("_"):
                    return None
                names = tuple(f"{module}.{variable}" for module in scope.starred)
                return Imported(names, is_guess=True)
            scope = scope.outer
        return scope.variables[variable]

    def imported(self, node: ast.expr) -> Imported | None:
        """The full name of `a.b.c`, if `a` was imported."""
        path = []
        while isinstance(node, ast.Attribute):
            path.append(node.attr)
            node = node.value
        meaning = self.look_up(node.id) if isinstance(node, ast.Name) else None
        if not isinstance(meaning, Imported):
            return None
        if not path:
            return meaning
        if len(path) + meaning.names[0].count(".") > _LONGEST_NAME:
            return None
        rest = ".".join(reversed(path))
        names = tuple([f"{name}.{rest}" for name in meaning.names])
        return Imported(names, meaning.optional, meaning.is_guess)

    def literal(self, node: ast.expr) -> Literal | None:
        while not isinstance(node, ast.Constant | ast.Name):
            if (part := _last_part(node)) is None:
                return None
            node = part
        if isinstance(node, ast.Constant):
            return Literal(node.value)
        meaning = self.look_up(node.id)
        return meaning if isinstance(meaning, Literal) else None

    def truth(self, test: ast.expr) -> bool | None:
        """Whether a condition always holds or never does, as `if 0:` or a switch set once."""
        negated = False
        while isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            test, negated = test.operand, not negated
        if isinstance(test, ast.Constant):
            return bool(test.value) != negated
        known = self.look_up(test.id) if isinstance(test, ast.Name) else None
        if isinstance(known, Literal) and isinstance(known.value, bool):
            return known.value != negated
        return None


def _is_switch(meaning: Meaning) -> bool:
    """One that is set twice may have either value."""
    return isinstance(meaning, Literal) and isinstance(meaning.value, bool)


def _last_part(node: ast.expr) -> ast.expr | None:
    """What ends a file name that is added up, formatted or joined."""
    if isinstance(node, ast.BinOp):
        return node.left if isinstance(node.op, ast.Mod) else node.right
    if isinstance(node, ast.JoinedStr):
        return node.values[-1] if node.values else None
    if isinstance(node, ast.Call):
        if isinstance(node.func, ast.Attribute) and node.func.attr == "format":
            return node.func.value
        if node.args and last_word(node.func) in ("join", "str", "Path"):
            return node.args[-1]
    return None
