"""Gather what a walk through one text finds, each thing once."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import replace

from envgen.pycode.facts import Code, Import, Setting, Use
from envgen.pycode.parsing import Parsed
from envgen.pycode.scopes import Imported, Literal
from envgen.pycode.signs import Sign, keras_root


class Findings:
    def __init__(self, libraries: dict[str, str]) -> None:
        # How the code reaches each library so far, as in {"keras": "tensorflow.keras"}.
        self._libraries = libraries
        self.imports: list[Import] = []
        self._uses: dict[tuple[str, str], Use] = {}
        self._settings: list[Setting] = []
        self._unowned: list[tuple[Sign, int, bool]] = []
        self._supplied: set[str] = set()

    def use(self, imported: Imported, line: int, optional: bool, at_once: bool) -> None:
        name = next((name for name in imported.names if name[0] != "."), None)
        if name and self._is_surest(name, "", optional, at_once):
            candidates = imported.names if imported.is_guess else ()
            self._uses[name, ""] = Use(name, line, optional, at_once, "", candidates)

    def signs(
        self, rows: Iterable[Sign] | None, node: ast.expr | ast.stmt, optional: bool, name: str = ""
    ) -> None:
        for row in rows or ():
            if name:
                self._sign(row, name, node.lineno, optional)
            else:
                self._unowned.append((row, node.lineno, optional))

    def supplied(self, imported: Imported | None) -> None:
        """The code gives a library a name itself, as in `np.int = int`."""
        self._supplied.update(imported.names if imported else ())

    def setting(
        self, key: Literal | None, value: Literal | None, line: int, optional: bool
    ) -> None:
        if key and value and isinstance(key.value, str) and isinstance(value.value, str):
            self._settings.append(Setting(key.value, value.value, line, optional))

    def code(self, parsed: Parsed, defined: Iterable[str]) -> Code:
        self._find_owners()
        uses = (
            replace(use, optional=True) if use.name in self._supplied else use
            for use in self._uses.values()
        )
        return Code(
            imports=tuple(sorted(self.imports, key=lambda found: found.line)),
            uses=tuple(sorted(uses, key=lambda use: use.line)),
            settings=tuple(self._settings),
            defines=frozenset(defined),
            python2_line=parsed.python2_line,
            broken_line=parsed.broken_line,
        )

    def _find_owners(self) -> None:
        """A method or key is taken to be of the library that the code imports."""
        for use in self._uses.values():
            root = keras_root(use.name)
            self._libraries.setdefault("keras" if root else use.top, root or use.top)
        for row, line, optional in self._unowned:
            # Models are often built in one file and trained in another, which imports no Keras.
            if row.library in self._libraries or row.library == "keras":
                self._sign(row, self._libraries.get(row.library, ""), line, optional)

    def _sign(self, row: Sign, name: str, line: int, optional: bool) -> None:
        if self._is_surest(name, row.id, optional, at_once=False):
            self._uses[name, row.id] = Use(name, line, optional, at_once=False, sign=row.id)

    def _is_surest(self, name: str, sign: str, optional: bool, at_once: bool) -> bool:
        known = self._uses.get((name, sign))
        return not known or (optional, not at_once) < (known.optional, not known.at_once)
