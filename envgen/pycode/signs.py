"""What a name alone does not show: keyword arguments, methods, keys and file endings."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from envgen.base.data import checking, read_matrix, read_once
from envgen.base.shapes import require_name
from envgen.pycode.guards import last_word
from envgen.pycode.scopes import Scope

_FILE = "names/signs.toml"
_KERAS = re.compile(r"(?:keras|tf_keras|tensorflow(?:\.compat\.v[12]|\.python)?\.keras)(?=\.|$)")
_LONGEST_TEXT = 200


@dataclass(frozen=True)
class Sign:
    """A row of matrices/names/signs.toml, which explains the keys."""

    id: str
    label: str = ""
    library: str = "keras"
    calls: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    value: str = ""
    file: str = ""
    attributes: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    versions: str = ""
    in_tensorflow: str = ""
    why: str = ""
    only_with: str = ""
    unless: tuple[str, ...] = ()
    pip: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()

    def versions_of(self, root: str) -> str:
        return self.in_tensorflow if self.in_tensorflow and "tensorflow" in root else self.versions


@dataclass(frozen=True)
class _Matrix:
    sign: tuple[Sign, ...]


def keras_root(name: str) -> str:
    """Which Keras a dotted name is from, as in `tensorflow.keras`. Empty for any other name."""
    found = _KERAS.match(name)
    return found[0] if found else ""


class Signs:
    """The rows, by the word that makes each worth a closer look."""

    def __init__(self, rows: tuple[Sign, ...]) -> None:
        self.by_id = {row.id: row for row in rows}
        self.attributes = _by_word(rows, lambda row: row.attributes)
        self.keys = _by_word(rows, lambda row: row.keys)
        self.defines = _by_word(rows, lambda row: row.defines)
        self._keywords = _by_word(rows, lambda row: row.keywords)
        self._functions = _by_word(
            (row for row in rows if not row.keywords),
            lambda row: {call.rpartition(".")[2] for call in row.calls},
        )

    def in_call(self, call: ast.Call, scope: Scope) -> Iterator[tuple[Sign, str]]:
        """Each with the full name of what is called, which is empty for a method."""
        word = last_word(call.func)
        rows = list(self._functions.get(word, ()))
        for keyword in call.keywords:
            for row in self._keywords.get(keyword.arg or "", ()):
                if not row.value or _holds(keyword.value, row.value, scope):
                    rows.append(row)
        for row in rows:
            name = _called(row, call, scope)
            if name is not None and (not row.file or _writes(call, row.file, scope)):
                yield row, name


@read_once
def signs() -> Signs:
    rows = read_matrix(_FILE, _Matrix).sign
    with checking(_FILE):
        for row in rows:
            for other in filter(None, (row.only_with, *row.unless)):
                require_name(other, [each.id for each in rows], f"sign[{row.id}]", "the signs")
    return Signs(rows)


def _by_word(
    rows: Iterable[Sign], words: Callable[[Sign], Iterable[str]]
) -> Mapping[str, list[Sign]]:
    grouped = defaultdict(list)
    for row in rows:
        for word in words(row):
            grouped[word].append(row)
    return dict(grouped)


def _called(row: Sign, call: ast.Call, scope: Scope) -> str | None:
    imported = scope.imported(call.func)
    for name in imported.names if imported else ():
        plain = _KERAS.sub("keras", name, count=1) if keras_root(name) else name
        if any(fnmatchcase(plain, pattern) for pattern in row.calls):
            return name
    is_method = isinstance(call.func, ast.Attribute) and (not imported or imported.is_guess)
    return "" if is_method and f".{last_word(call.func)}" in row.calls else None


def _holds(argument: ast.expr, pattern: str, scope: Scope) -> bool:
    """Whether the argument, or an item of it, is such a literal."""
    parts = (n for n in ast.walk(argument) if isinstance(n, ast.Constant | ast.Name))
    return any(_is_like(part, pattern, scope) for part in parts)


def _writes(call: ast.Call, pattern: str, scope: Scope) -> bool:
    named = [keyword.value for keyword in call.keywords if keyword.arg == "filepath"]
    return any(_is_like(argument, pattern, scope) for argument in named or call.args[:1])


def _is_like(node: ast.expr, pattern: str, scope: Scope) -> bool:
    literal = scope.literal(node)
    if literal is None or not isinstance(literal.value, str | bool):
        return False
    return bool(re.search(pattern, str(literal.value)[-_LONGEST_TEXT:]))
