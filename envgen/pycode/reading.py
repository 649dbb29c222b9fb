"""From the text of a file or a notebook to its facts."""

from __future__ import annotations

import ast
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

from envgen.pycode import guards
from envgen.pycode.facts import Code, Import
from envgen.pycode.findings import Findings
from envgen.pycode.parsing import parse
from envgen.pycode.scopes import Imported, Scope
from envgen.pycode.signs import signs

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_LEAVES = (ast.Return, ast.Raise, ast.Continue, ast.Break)
# Fields that hold no code. Skipping them halves the time of a walk.
_NOT_CODE = {"ctx", "op", "ops", "type_comment", "kind", "conversion", "simple", "is_async", "arg"}


class _Place(NamedTuple):
    scope: Scope
    optional: bool = False
    at_once: bool = True
    # Packages that the other branch imports too, so that they are not optional here.
    needed: frozenset[str] = frozenset()

    def guarded(self, needed: Iterable[str] = ()) -> _Place:
        return self._replace(optional=True, needed=frozenset(() if self.optional else needed))


def read_code(text: str) -> Code:
    """Any text gives an answer, however broken."""
    return read_cells([text])[0]


def read_cells(cells: Sequence[str]) -> list[Code]:
    """A notebook's cells, without magics. What one imports holds for those after it."""
    scope, libraries = Scope(), dict[str, str]()
    found = []
    for text in cells:
        parsed, findings = parse(text), Findings(libraries)
        known = len(scope.variables)
        _Walk(findings).run(parsed.body, _Place(scope))
        found.append(findings.code(parsed, islice(scope.variables, known, None)))
    return found


class _Walk:
    """Visits code in the order it runs. It keeps its own stack, so no nesting is too deep."""

    def __init__(self, findings: Findings) -> None:
        self._found, self._signs = findings, signs()
        self._stack: list[tuple[Any, _Place]] = []
        # A function sees the variables around it as they are once all that code has run.
        self._functions = deque[tuple[_Function, _Place]]()
        self._visitors: dict[type, Callable[[Any, _Place], None]] = {
            ast.Name: self._name,
            ast.Attribute: self._attribute,
            ast.Call: self._call,
            ast.Subscript: self._subscript,
            ast.Dict: self._dict,
            ast.Assign: self._assign,
            ast.Import: self._import,
            ast.ImportFrom: self._import_from,
            ast.Global: self._global,
            ast.If: self._if,
            ast.IfExp: self._if,
            ast.BoolOp: self._and_or,
            ast.Try: self._try,
            ast.With: self._with,
            ast.ClassDef: self._class,
            _Binding: self._bind,
            **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda), self._function),
            **dict.fromkeys(_COMPREHENSIONS, self._comprehension),
        }

    def run(self, body: list[ast.stmt], place: _Place) -> None:
        self._block(body, place)
        self._drain()
        while self._functions:
            function, around = self._functions.popleft()
            given = function.args
            parameters = [*given.posonlyargs, *given.args, *given.kwonlyargs]
            parameters += filter(None, (given.vararg, given.kwarg))
            scope = Scope(around.scope, {parameter.arg: None for parameter in parameters})
            self._block(_as_block(function.body), _Place(scope, around.optional, at_once=False))
            self._drain()

    def _drain(self) -> None:
        stack, visitors = self._stack, self._visitors
        while stack:
            node, place = stack.pop()
            if visit := visitors.get(type(node)):
                visit(node, place)
            else:
                self._children(node, place)

    def _children(self, node: ast.AST, place: _Place) -> None:
        for field in reversed(node._fields):
            if field not in _NOT_CODE:
                value = getattr(node, field)
                if type(value) is not list:
                    self._push((value,), place)
                elif field == "body":
                    self._block(value, place)
                else:
                    self._push(value, place)

    def _push(self, nodes: Sequence[object], place: _Place) -> None:
        for node in reversed(nodes):
            if isinstance(node, ast.AST) and type(node) is not ast.Constant:
                self._stack.append((node, place))

    def _block(self, statements: Sequence[ast.AST], place: _Place) -> None:
        placed = []
        for statement in statements:
            placed.append((statement, place))
            if isinstance(statement, _LEAVES) or _returns_on_some_installations(statement):
                place = place.guarded()
        self._stack += reversed(placed)

    def _name(self, node: ast.Name, place: _Place) -> None:
        if type(node.ctx) is ast.Load:
            self._use(place.scope.imported(node), node, place)
        else:
            place.scope.bind(node.id, None, place.optional)

    def _use(self, imported: Imported | None, node: ast.expr | ast.stmt, place: _Place) -> None:
        if imported:
            optional = place.optional or imported.optional
            self._found.use(imported, node.lineno, optional, place.at_once)

    def _attribute(self, node: ast.Attribute, place: _Place) -> None:
        if type(node.ctx) is not ast.Load:
            self._found.signs(self._signs.defines.get(node.attr), node, place.optional)
            self._found.supplied(place.scope.imported(node))
            self._stack.append((node.value, place))
            return
        imported = place.scope.imported(node)
        self._use(imported, node, place)
        if imported and not imported.is_guess:
            return
        inner: ast.expr = node
        while isinstance(inner, ast.Attribute):
            self._found.signs(self._signs.attributes.get(inner.attr), inner, place.optional)
            inner = inner.value
        if not isinstance(inner, ast.Name):
            self._push((inner,), place)

    def _call(self, node: ast.Call, place: _Place) -> None:
        for row, name in self._signs.in_call(node, place.scope):
            self._found.signs([row], node, place.optional, name)
        word = guards.last_word(node.func)
        if word in ("setdefault", "putenv") and len(node.args) == 2:
            owner = node.func.value if isinstance(node.func, ast.Attribute) else node.func
            if word == "putenv" or guards.last_word(owner) == "environ":
                self._setting(node.args[0], node.args[1], place)
        elif word in ("import_module", "__import__") and node.args:
            self._import_by_name(node.args[0], place)
        self._push([node.func, *node.args, *(keyword.value for keyword in node.keywords)], place)

    def _subscript(self, node: ast.Subscript, place: _Place) -> None:
        if isinstance(node.slice, ast.Constant) and isinstance(node.slice.value, str):
            rows = self._signs.keys if type(node.ctx) is ast.Load else self._signs.defines
            self._found.signs(rows.get(node.slice.value), node, place.optional)
        self._push((node.value, node.slice), place)

    def _dict(self, node: ast.Dict, place: _Place) -> None:
        for key in node.keys:
            if isinstance(key, ast.Constant) and isinstance(key.value, str):
                self._found.signs(self._signs.defines.get(key.value), key, place.optional)
        self._push([*node.keys, *node.values], place)

    def _assign(self, node: ast.Assign, place: _Place) -> None:
        for target in node.targets:
            if isinstance(target, ast.Name):
                self._stack.append((_Binding(target.id, node.value), place))
                continue
            self._stack.append((target, place))
            if isinstance(target, ast.Subscript) and guards.last_word(target.value) == "environ":
                self._setting(target.slice, node.value, place)
        self._push((node.value,), place)

    def _bind(self, binding: _Binding, place: _Place) -> None:
        scope, value = place.scope, binding.value
        meaning = scope.imported(value) or scope.literal(value)
        if place.optional and isinstance(meaning, Imported):
            meaning = meaning._replace(optional=True)
        scope.bind(binding.variable, meaning, place.optional)

    def _global(self, node: ast.Global, place: _Place) -> None:
        """A switch that a function can change is no constant."""
        scope = place.scope
        while scope.outer:
            scope = scope.outer
        for variable in node.names:
            scope.bind(variable, None, optional=True)

    def _setting(self, key: ast.expr, value: ast.expr, place: _Place) -> None:
        if isinstance(value, ast.Constant | ast.Name):
            texts = place.scope.literal(key), place.scope.literal(value)
            self._found.setting(*texts, key.lineno, place.optional)

    def _import(self, node: ast.Import, place: _Place) -> None:
        for alias in node.names:
            optional = self._imported(alias.name, node.lineno, place)
            self._use(Imported((alias.name,)), node, place)
            name = alias.name if alias.asname else alias.name.partition(".")[0]
            meaning = Imported((name,), place.optional if alias.asname else optional)
            place.scope.bind(alias.asname or name, meaning, place.optional)

    def _import_from(self, node: ast.ImportFrom, place: _Place) -> None:
        names = tuple(alias.name for alias in node.names)
        self._imported(node.module or "", node.lineno, place, names, node.level)
        module = "." * node.level + (node.module or "")
        for alias in node.names:
            if alias.name == "*":
                place.scope.star(module)
                self._use(Imported((module,)), node, place)
            else:
                meaning = Imported((f"{module}.{alias.name}",), place.optional)
                self._use(meaning, node, place)
                place.scope.bind(alias.asname or alias.name, meaning, place.optional)

    def _import_by_name(self, name: ast.expr, place: _Place) -> None:
        text = name.value if isinstance(name, ast.Constant) else None
        if isinstance(text, str) and all(part.isidentifier() for part in text.split(".")):
            self._imported(text, name.lineno, place)

    def _imported(
        self, module: str, line: int, place: _Place, names: tuple[str, ...] = (), level: int = 0
    ) -> bool:
        """Note an import, and say whether it is optional."""
        optional = place.optional and module.partition(".")[0] not in place.needed
        self._found.imports.append(Import(module, line, names, level, optional, place.at_once))
        return optional

    def _if(self, node: ast.If | ast.IfExp, place: _Place) -> None:
        body, orelse = _as_block(node.body), _as_block(node.orelse)
        then = otherwise = place._replace(at_once=False)
        if guards.asks_about_installation(node.test):
            then = otherwise = then.guarded(guards.imported_by_both(body, orelse))
        elif (truth := place.scope.truth(node.test)) is not None:
            then, otherwise = (place, then.guarded()) if truth else (then.guarded(), place)
        self._block(orelse, otherwise)
        self._block(body, then)
        self._push((node.test,), place)

    def _and_or(self, node: ast.BoolOp, place: _Place) -> None:
        first, *rest = node.values
        is_guard = not isinstance(first, ast.BoolOp) and guards.asks_about_installation(first)
        self._push(rest, place.guarded() if is_guard else place)
        self._push((first,), place)

    def _try(self, node: ast.Try, place: _Place) -> None:
        fallback = [statement for handler in node.handlers for statement in handler.body]
        guarded = place.guarded(guards.imported_by_both(node.body, fallback))
        tried = guarded if guards.forgives(node.handlers) else place
        self._block(node.finalbody, place)
        self._block(node.orelse, tried)
        self._push(node.handlers, guarded)
        self._block(node.body, tried)

    def _with(self, node: ast.With, place: _Place) -> None:
        self._block(
            node.body, place.guarded() if any(map(guards.suppresses, node.items)) else place
        )
        self._push(node.items, place)

    def _function(self, node: _Function, place: _Place) -> None:
        # A method does not see the variables of its class.
        around = place.scope.outer if place.scope.is_class else place.scope
        self._functions.append((node, place._replace(scope=around or place.scope)))
        self._push([*node.args.defaults, *node.args.kw_defaults], place)
        if not isinstance(node, ast.Lambda):
            place.scope.bind(node.name, None)
            self._found.signs(self._signs.defines.get(node.name), node, place.optional)
            self._push(node.decorator_list, place)

    def _class(self, node: ast.ClassDef, place: _Place) -> None:
        self._stack.append((_Binding(node.name, ast.List([], ast.Load())), place))
        self._block(node.body, place._replace(scope=Scope(place.scope, is_class=True)))
        self._push([*node.decorator_list, *node.bases, *node.keywords], place)

    def _comprehension(self, node: ast.ListComp | ast.DictComp, place: _Place) -> None:
        items = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        self._push([*node.generators, *items], place._replace(scope=Scope(place.scope)))


class _Binding(NamedTuple):
    """The step after an assignment's value has been visited."""

    variable: str
    value: ast.expr


_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp)


def _as_block(body: list[ast.stmt] | ast.expr) -> Sequence[ast.AST]:
    return body if isinstance(body, list) else [body]


def _returns_on_some_installations(statement: ast.AST) -> bool:
    return (
        isinstance(statement, ast.If)
        and isinstance(statement.body[-1], ast.Return)
        and guards.asks_about_installation(statement.test)
    )
