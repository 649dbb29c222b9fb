"""Work out the arguments of setup() from the text of a setup.py, of which nothing is run.

Literals, names, sums, changes to lists and tests of the system are followed. Any other value is
Unknown, and a list that may be changed in a way that cannot be followed gets an Unknown item.
"""

from __future__ import annotations

import ast
import operator
import re
from collections import ChainMap
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from envgen.base.versions import numbers
from envgen.catalog.platforms import Platform
from envgen.target.values import PYTHONS

# Names that stand for each other can multiply without end.
_MOST_STEPS = 200_000
_LIST_FILE = re.compile(r"[^\n]{1,200}\.(?:txt|in|pip)")
_TEXT_METHODS = ("lower", "strip", "split", "splitlines", "startswith", "endswith")
_HARMLESS = ("print", "pprint", "info", "debug", "setup")
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, whole: item in whole,
    ast.NotIn: lambda item, whole: item not in whole,
}
_MARKERS = {
    "sys.platform": "sys_platform",
    "os.name": "os_name",
    "platform.system()": "platform_system",
    "platform.machine()": "platform_machine",
}


class TooInvolved(Exception):
    pass


@dataclass(frozen=True)
class Unknown:
    line: int
    # The requirements files that the code names on the way to it.
    files: frozenset[str] = frozenset()


def setup_calls(tree: ast.Module, platform: Platform) -> list[dict[str, Any]]:
    """The arguments of each call that may happen on this system. Under "**" is what is unknown."""
    reader = _Reader(platform)
    reader.block(tree.body)
    return reader.calls


class _Reader:
    def __init__(self, platform: Platform) -> None:
        self.calls: list[dict[str, Any]] = []
        self._platform, self._python = platform, PYTHONS[0]
        self._names: ChainMap[str, Any] = ChainMap({"__name__": "__main__"})
        self._steps = 0
        # Whether the statements at hand run only under a condition that cannot be told.
        self._unsure = False

    def block(self, body: Iterable[ast.stmt]) -> None:
        for statement in body:
            self._statement(statement)

    def _perhaps(self, *bodies: list[ast.stmt]) -> None:
        before, self._unsure = self._unsure, True
        for body in bodies:
            self.block(body)
        self._unsure = before

    def _statement(self, node: ast.stmt) -> None:
        if isinstance(node, ast.Assign):
            value = self._value(node.value)
            for target in node.targets:
                self._assign(target, value)
        elif isinstance(node, ast.AnnAssign) and node.value:
            self._assign(node.target, self._value(node.value))
        elif isinstance(node, ast.AugAssign):
            self._add_to(node)
        elif isinstance(node, ast.Return) and node.value:
            self._return(node.value)
        elif isinstance(node, ast.Expr):
            self._effect(node.value)
        elif isinstance(node, ast.FunctionDef):
            self._names[node.name] = node
        elif isinstance(node, ast.Delete):
            for target in node.targets:
                if isinstance(target, ast.Subscript):
                    _doubt(self._value(target.value), Unknown(node.lineno))
        else:
            self._compound(node)

    def _compound(self, node: ast.stmt) -> None:
        if isinstance(node, ast.If):
            test = self._value(node.test)
            if isinstance(test, Unknown):
                self._perhaps(node.body, node.orelse)
            else:
                self.block(node.body if test else node.orelse)
        elif isinstance(node, ast.With):
            for item in node.items:
                if item.optional_vars:
                    self._assign(item.optional_vars, self._value(item.context_expr))
            self.block(node.body)
        elif isinstance(node, ast.Try):
            self.block([*node.body, *node.orelse, *node.finalbody])
            self._perhaps(*(handler.body for handler in node.handlers))
        elif isinstance(node, ast.For | ast.While):
            if isinstance(node, ast.For):
                self._assign(node.target, self._unknown(node.iter))
            self._perhaps(node.body)

    def _effect(self, node: ast.expr) -> None:
        """A call that stands alone and is not followed may change the lists that it is given."""
        self._value(node)
        if isinstance(node, ast.Call):
            *owner, name = ast.unparse(node.func).split(".")
            callee = self._names.get(owner[0] if owner else name)
            if not isinstance(callee, list | dict | ast.FunctionDef) and name not in _HARMLESS:
                for given in (each for each in node.args if isinstance(each, ast.Name)):
                    _doubt(self._names.get(given.id), Unknown(node.lineno))

    def _return(self, node: ast.expr) -> None:
        own, value = self._names.maps[0], self._value(node)
        own.setdefault("return", self._unknown(node) if self._unsure else value)

    def _assign(self, target: ast.expr, value: Any) -> None:
        holder: Any = self._names
        key: Any = getattr(target, "id", None)
        if isinstance(target, ast.Subscript):
            holder, key = self._value(target.value), self._value(target.slice)
        if not isinstance(holder, dict | ChainMap) or not isinstance(key, str):
            if holder is not self._names:
                _doubt(holder, Unknown(target.lineno))
        elif not self._unsure:
            holder[key] = value
        elif isinstance(holder.get(key), list):
            _doubt(holder[key], Unknown(target.lineno, _files_in([value])))
        else:
            holder[key] = Unknown(target.lineno, _files_in([value, holder.get(key)]))

    def _add_to(self, node: ast.AugAssign) -> None:
        target = self._value(node.target)
        if isinstance(target, list):
            self._change(target, "extend", [self._value(node.value)], node.lineno)
        else:
            self._assign(node.target, self._unknown(node))

    def _value(self, node: ast.expr) -> Any:
        self._count(1)
        try:
            return self._known(node)
        except (LookupError, TypeError, ValueError, AttributeError):
            return self._unknown(node)

    def _known(self, node: ast.expr) -> Any:
        """Raises where the value cannot be told."""
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Name):
            return self._names[node.id]
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            return [each for item in node.elts for each in self._items(item)]
        if isinstance(node, ast.Dict):
            keys = (key and _sure(self._value(key)) for key in node.keys)
            return self._mapping(zip(keys, node.values, strict=True))
        if isinstance(node, ast.Call):
            return self._call(node)
        if isinstance(node, ast.Attribute):
            return self._of_the_system(node)
        if isinstance(node, ast.Subscript):
            return self._value(node.value)[self._index(node.slice)]
        return self._operation(node)

    def _operation(self, node: ast.expr) -> Any:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            left, right = self._value(node.left), self._value(node.right)
            if isinstance(left, list) or isinstance(right, list):
                left, right = _as_list(left), _as_list(right)
            self._count(len(left) + len(right))
            return left + right
        if isinstance(node, ast.IfExp):
            return self._value(node.body if _sure(self._value(node.test)) else node.orelse)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return not _sure(self._value(node.operand))
        if isinstance(node, ast.BoolOp):
            # One known part can decide it, whatever the others are.
            parts, decides = [self._value(v) for v in node.values], isinstance(node.op, ast.Or)
            deciding = [p for p in parts if not isinstance(p, Unknown) and bool(p) == decides]
            return deciding[0] if deciding else [_sure(part) for part in parts][-1]
        if isinstance(node, ast.Compare):
            (outcome,) = {self._compare(node, python) for python in PYTHONS}
            return outcome
        raise TypeError

    def _compare(self, node: ast.Compare, python: str) -> bool:
        self._python = python
        left, right = (_sure(self._value(each)) for each in (node.left, *node.comparators))
        if isinstance(right, list):
            right = [_sure(each) for each in right]
        return _COMPARISONS[type(node.ops[0])](left, right)

    def _of_the_system(self, node: ast.Attribute | ast.Call) -> Any:
        name, version = ast.unparse(node), [*numbers(self._python), 9]
        parts = {"": version, ".major": version[0], ".minor": version[1]}
        if name.startswith("sys.version_info"):
            return parts[name.removeprefix("sys.version_info")]
        return self._platform.markers[_MARKERS[name]]

    def _index(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Slice):
            return slice(*(each and self._value(each) for each in (node.lower, node.upper)))
        return self._value(node)

    def _items(self, node: ast.expr) -> list[Any]:
        is_starred = isinstance(node, ast.Starred)
        items = _as_list(self._value(node.value)) if is_starred else [self._value(node)]  # type: ignore[attr-defined]
        self._count(len(items))
        return items

    def _mapping(self, pairs: Iterable[tuple[Any, ast.expr]]) -> dict[Any, Any]:
        found: dict[Any, Any] = {}
        for key, node in pairs:
            value = self._value(node)
            is_unpacked = key is None and isinstance(value, dict)
            found.update(value if is_unpacked else {"**" if key is None else key: value})
        return found

    def _call(self, node: ast.Call) -> Any:
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        arguments = [self._value(each) for each in node.args]
        keywords = self._mapping((each.arg, each.value) for each in node.keywords)
        own = self._names.get(name) if isinstance(node.func, ast.Name) else None
        if isinstance(own, ast.FunctionDef):
            return self._enter(own, arguments, keywords)
        if name == "setup" or ("install_requires" in keywords and name not in ("dict", "update")):
            self.calls.append(keywords)
            return None
        if isinstance(node.func, ast.Attribute):
            owner = self._value(node.func.value)
            if isinstance(owner, list | dict) and name not in ("items", "keys", "values", "get"):
                return self._change(owner, name, arguments or [keywords], node.lineno)
            if isinstance(owner, str) and name in _TEXT_METHODS:
                return getattr(owner, name)(*arguments)
            return self._of_the_system(node)
        if name == "dict":
            return dict(*arguments, **keywords)
        if name in ("list", "tuple", "set", "sorted") and isinstance(arguments[0], list):
            return list(arguments[0])
        raise TypeError

    def _enter(self, function: ast.FunctionDef, given: list[Any], keywords: dict[str, Any]) -> Any:
        names = [each.arg for each in function.args.args]
        defaults = zip(names[::-1], map(self._value, function.args.defaults[::-1]), strict=False)
        own = {**dict(defaults), **dict(zip(names, given, strict=False)), **keywords}
        self._names = self._names.new_child(own)
        self.block(function.body)
        self._names = self._names.parents
        return own["return"]

    def _change(
        self, owner: list[Any] | dict[Any, Any], how: str, given: list[Any], line: int
    ) -> Any:
        self._count(len(owner))
        value = given[-1]
        if how == "copy":
            return owner.copy()
        is_about_other_keys = isinstance(value, dict) and not {"**", "install_requires"} & {*value}
        if self._unsure and not is_about_other_keys:
            _doubt(owner, Unknown(line, _files_in(given)))
        elif isinstance(owner, dict) and how == "update" and isinstance(value, dict):
            owner.update(value)
        elif isinstance(owner, list) and how in ("append", "insert", "add", "extend"):
            owner.extend(_as_list(value) if how == "extend" else [value])
        elif isinstance(owner, list) and how == "remove" and value in owner:
            owner.remove(value)
        elif how not in ("sort", "reverse"):
            _doubt(owner, Unknown(line, _files_in(given)))
        return Unknown(line)

    def _unknown(self, node: ast.expr | ast.stmt) -> Unknown:
        parts = list(ast.walk(node))
        self._count(len(parts))
        named = [self._names.get(each.id) for each in parts if isinstance(each, ast.Name)]
        written = [each.value for each in parts if isinstance(each, ast.Constant)]
        return Unknown(node.lineno, _files_in([*named, *written]))

    def _count(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS:
            raise TooInvolved


def _sure(value: Any) -> Any:
    if isinstance(value, Unknown):
        raise TypeError
    return value


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _doubt(holder: Any, why: Unknown) -> None:
    if isinstance(holder, list):
        holder.append(why)
    elif isinstance(holder, dict):
        holder["**"] = why
        if isinstance(holder.get("install_requires"), list):
            holder["install_requires"].append(why)


def _files_in(values: Iterable[Any]) -> frozenset[str]:
    items = [item for value in values for item in _as_list(value)[:50]]
    named = (item for item in items if isinstance(item, str) and _LIST_FILE.fullmatch(item))
    return frozenset(named).union(*(item.files for item in items if isinstance(item, Unknown)))
