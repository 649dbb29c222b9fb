"""The names that one module binds, from its text."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache

from envgen.pycode.guards import last_word
from envgen.pycode.parsing import parse

# Stands for a class, a function, or a module that is loaded lazily or from another wheel.
OPAQUE = ""
_ADDS = ("append", "extend")


@dataclass
class Module:
    # Each name, and the full names that it is another name for.
    bound: dict[str, list[str]] = field(default_factory=dict)
    # Those that it defines itself or lists, unlike those that it imports.
    declared: set[str] = field(default_factory=set)
    starred: list[str] = field(default_factory=list)
    # The literal part of `__all__`, and whether that is all of it.
    listed: set[str] = field(default_factory=set)
    is_listed_whole: bool = False
    # It makes names as it runs, so one that the text lacks may still exist.
    is_open: bool = False


# Many files are the same from one release to the next.
@cache
def read_module(text: str, name: str, is_package: bool) -> Module:
    reader = _Reader(name, name if is_package else name.rpartition(".")[0], parse(text).body)
    return reader.read()


class _Reader:
    def __init__(self, name: str, package: str, body: list[ast.stmt]) -> None:
        self._name, self._package, self._module = name, package, Module()
        self._statements = list(_flat(body))

    def read(self) -> Module:
        for node in self._statements:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._import(node)
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                self._define([node.name])
                if isinstance(node, ast.FunctionDef) and node.name == "__getattr__":
                    self._served_by(node)
            elif isinstance(node, ast.Delete):
                for target in node.targets:
                    self._module.bound.pop(last_word(target), None)
            else:
                self._assign(node)
        self._define(self._module.listed)
        # NumPy adds to it in a function.
        functions = (node for node in self._statements if isinstance(node, ast.FunctionDef))
        if any(function.name == "extend_all" for function in functions):
            self._module.is_listed_whole = False
        return self._module

    def _define(self, names: Iterable[str]) -> None:
        for name in names:
            self._module.bound.setdefault(name, [])
            self._module.declared.add(name)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        module = self._module
        if isinstance(node, ast.Import):
            for alias in node.names:
                target = alias.name if alias.asname else alias.name.partition(".")[0]
                module.bound.setdefault(alias.asname or target, []).append(target)
            return
        start = self._package.rsplit(".", node.level - 1)[0] if node.level else ""
        source = ".".join(filter(None, (start, node.module)))
        for alias in node.names:
            if alias.name == "*":
                module.starred.append(source)
            else:
                name = alias.asname or alias.name
                module.bound.setdefault(name, []).append(f"{source}.{alias.name}")

    def _assign(self, node: ast.stmt) -> None:
        value = getattr(node, "value", None)
        targets = getattr(node, "targets", [node.target] if hasattr(node, "target") else [])
        if isinstance(value, ast.Call):
            self._call(value)
        for target in targets:
            if value and last_word(target) == "__all__":
                self._list(value, adds=isinstance(node, ast.AugAssign))
            elif isinstance(target, ast.Subscript):
                self._module.is_open |= _is_globals(target.value)
            elif not isinstance(target, ast.Attribute):
                self._define(part.id for part in ast.walk(target) if isinstance(part, ast.Name))
            self._alias(target, value)

    def _alias(self, target: ast.expr, value: ast.expr | None) -> None:
        bound = self._module.bound
        if isinstance(value, ast.Call) and last_word(value.func).endswith("LazyLoader"):
            bound.setdefault(last_word(target), []).append(OPAQUE)
        elif isinstance(target, ast.Name) and isinstance(value, ast.Attribute):
            bound.get(target.id, []).append(f"{self._name}.{ast.unparse(value)}")

    def _call(self, call: ast.Call) -> None:
        word = last_word(call.func)
        if isinstance(call.func, ast.Attribute):
            if last_word(call.func.value) == "__all__" and word in _ADDS:
                self._list(call.args[0], adds=True)
            self._module.is_open |= _is_globals(call.func.value) and word == "update"
        if word == "setattr" and isinstance(name := call.args[1], ast.Constant):
            self._define([str(name.value)])
        elif word == "setattr":
            self._define_enum_members()
        elif word == "package_hook":
            # How TensorFlow 1.13 attaches `estimator`.
            child = ast.literal_eval(call.keywords[-1].value)
            self._define([child.rpartition(".")[2]] if isinstance(child, str) else [])

    def _list(self, value: ast.expr, adds: bool) -> None:
        items = value.elts if isinstance(value, ast.List | ast.Tuple) else [value]
        texts = {i.value for i in items if isinstance(i, ast.Constant) and isinstance(i.value, str)}
        is_literal = all(isinstance(item, ast.Constant) for item in items)
        self._module.listed |= texts
        self._module.is_listed_whole = is_literal and (not adds or self._module.is_listed_whole)

    def _served_by(self, function: ast.FunctionDef) -> None:
        """NumPy, pandas and Pillow serve deprecated names from a module's `__getattr__`."""
        self._define_enum_members()
        if not isinstance(function.body[-1], ast.Raise | ast.If | ast.Try):
            self._module.is_open |= "__all__" not in ast.unparse(function)
        self._module.is_open |= ".startswith(" in ast.unparse(function)
        earlier = [*self._statements, *function.body]
        for branch in ast.walk(function):
            if isinstance(branch, ast.If) and _returns(branch.body):
                self._define(_words(branch.test, earlier))
            elif isinstance(branch, ast.Try) and _returns(branch.orelse):
                self._define(_words(branch.body[0], earlier))

    def _define_enum_members(self) -> None:
        """Pillow copies them into its modules, as `Image.LANCZOS`."""
        for node in self._statements:
            if isinstance(node, ast.ClassDef) and "Enum" in "".join(map(last_word, node.bases)):
                members = (item for item in node.body if isinstance(item, ast.Assign))
                self._define(last_word(target) for item in members for target in item.targets)


def _flat(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Whichever branch runs, its names may exist."""
    for node in body:
        if isinstance(node, ast.If | ast.Try | ast.With | ast.For):
            if isinstance(node, ast.If) and "__main__" in ast.unparse(node.test):
                continue
            handled = [s for handler in getattr(node, "handlers", ()) for s in handler.body]
            yield from _flat([*node.body, *handled, *getattr(node, "orelse", ())])
        else:
            yield node


def _is_globals(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and last_word(node.func) in ("globals", "vars")


def _returns(body: list[ast.stmt]) -> bool:
    return any(isinstance(node, ast.Return) for node in body)


def _words(source: ast.AST, earlier: list[ast.stmt]) -> Iterator[str]:
    """The texts in some code, and in the statements that fill the tables it names."""
    tables = set()
    for node in ast.walk(source):
        if isinstance(node, ast.Constant) and str(node.value).isidentifier():
            yield str(node.value)
        elif isinstance(node, ast.Name):
            tables.add(node.id)
    if isinstance(source, ast.Assign | ast.Expr):
        tables.discard(_first_name(source))
    for place, statement in reversed(list(enumerate(earlier))):
        if isinstance(statement, ast.Assign | ast.Expr) and _first_name(statement) in tables:
            yield from _words(statement, earlier[:place])
            if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
                tables.discard(_first_name(statement))


def _first_name(statement: ast.stmt) -> str:
    """`table` in both `table = ...` and `table.update(...)`."""
    node: ast.AST = statement
    while not isinstance(node, ast.Name):
        if (first := next(ast.iter_child_nodes(node), None)) is None:
            return ""
        node = first
    return node.id
