"""Which code may be skipped, or may fail, without harm to the program."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Sequence

# Words in a condition that asks about the installation, and not about the work at hand.
_ABOUT_THE_INSTALLATION = re.compile(
    r"TYPE_CHECKING|^(?:hasattr|find_spec|platform|backend|executing_eagerly|PY[23]\w*)$"
    r"|^_*(?i:version(?:_info)?|has_\w+|have_\w+|\w+_(?:available|installed))_*$"
    r"|(?i:(?:tf|tensorflow|keras|py|python|np|numpy)_?(?:major|version|v?[123]$)|colab|kaggle)"
    r"|(?i:^_?(?:is|on)_?(?:windows|linux|mac\w*)$)"
)
_CATCHES_A_MISSING_NAME = {
    "ImportError",
    "ModuleNotFoundError",
    "AttributeError",
    "Exception",
    "BaseException",
}
_EXITS = {"exit", "_exit", "quit"}


def last_word(node: ast.AST) -> str:
    """`c` for both `c` and `a.b.c`."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def asks_about_installation(test: ast.expr) -> bool:
    for node in ast.walk(test):
        word = last_word(node)
        if isinstance(node, ast.Constant) and node.value == "google.colab":
            return True
        if isinstance(node, ast.Attribute) and (last_word(node.value), word) == ("os", "name"):
            return True
        if word and _ABOUT_THE_INSTALLATION.search(word[:100]):
            return True
    return False


def forgives(handlers: Iterable[ast.ExceptHandler]) -> bool:
    """Whether the program carries on when an import or a name is missing."""
    for handler in handlers:
        if handler.type is None or _names_a_missing_name([handler.type]):
            return not _gives_up(handler.body[-1])
    return False


def suppresses(item: ast.withitem) -> bool:
    call = item.context_expr
    return (
        isinstance(call, ast.Call)
        and last_word(call.func) in ("suppress", "raises")
        and _names_a_missing_name(call.args)
    )


def imported_by_both(one: Sequence[ast.AST], other: Sequence[ast.AST]) -> set[str]:
    """Packages that are needed whichever branch runs."""
    return _packages(one) & _packages(other)


def _packages(block: Sequence[ast.AST]) -> set[str]:
    modules = []
    for node in block:
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
    return {module.partition(".")[0] for module in modules}


def _names_a_missing_name(kinds: Iterable[ast.expr]) -> bool:
    words = (last_word(node) for kind in kinds for node in ast.walk(kind))
    return not _CATCHES_A_MISSING_NAME.isdisjoint(words)


def _gives_up(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return last_word(statement.value.func) in _EXITS
    return isinstance(statement, ast.Raise)
