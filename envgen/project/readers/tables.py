"""TOML and JSON files: nested tables whose shape is checked as they are read."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from envgen.errors import InputError
from envgen.project.facts import Origin
from envgen.project.file import ProjectFile

_Shape = TypeVar("_Shape")


@dataclass(frozen=True)
class Table:
    file: ProjectFile
    values: dict[str, Any]

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def __iter__(self) -> Iterator[str]:
        return iter(self.values)

    def __bool__(self) -> bool:
        return bool(self.values)

    def table(self, *keys: str) -> Table:
        """An empty one where the file has none. So it is for the other shapes."""
        inner = Table(self.file, self._get(keys[0], dict))
        return inner.table(*keys[1:]) if keys[1:] else inner

    def text(self, *keys: str) -> str:
        """Of the first of these keys that has one."""
        return next(filter(None, (self._get(key, str) for key in keys)), "")

    def items(self, key: str) -> list[Any]:
        """A lone value counts as a list of one."""
        value = self.values.get(key, [])
        return value if isinstance(value, list) else [value]

    def texts(self, key: str) -> list[str]:
        if not all(isinstance(each, str) for each in self.items(key)):
            raise self.unexpected(key)
        return self.items(key)

    def tables(self, key: str, text_is: str | None = None) -> list[Table]:
        """With `text_is`, plain text is short for a table with that one key."""
        items = [{text_is: v} if text_is and isinstance(v, str) else v for v in self.items(key)]
        if not all(isinstance(each, dict) for each in items):
            raise self.unexpected(key)
        return [Table(self.file, each) for each in items]

    def flag(self, key: str, default: bool = False) -> bool:
        return self._get(key, bool) if key in self.values else default

    def where(self, key: str) -> Origin:
        return self.file.where(f"{key} =", key)

    def unexpected(self, key: str) -> InputError:
        return InputError(
            f"{self.where(key)}: cannot understand the value of {key[:60]!r}",
            hint="check this line",
        )

    def _get(self, key: str, shape: type[_Shape]) -> _Shape:
        value = self.values.get(key)
        if value is None:
            return shape()
        if not isinstance(value, shape):
            raise self.unexpected(key)
        return value


def toml(file: ProjectFile) -> Table:
    try:
        return Table(file, tomllib.loads(file.text))
    except (ValueError, RecursionError) as error:
        problem, _, place = str(error).partition(" (at ")
        number = re.match(r"line (\d+)", place)
        line = int(number[1]) if number else file.text.rstrip().count("\n") + 1
        raise InputError(
            f"{file.at(line)}: not valid TOML: {problem}", hint="check this line"
        ) from error


def json_table(file: ProjectFile) -> Table:
    try:
        return root_table(file, json.loads(file.text))
    except (ValueError, RecursionError) as error:
        origin = file.at(getattr(error, "lineno", 0))
        raise InputError(f"{origin}: not valid JSON", hint="check this line") from error


def root_table(file: ProjectFile, root: object) -> Table:
    if not isinstance(root, dict):
        raise InputError(f"{file.path} lists no packages", hint="check that it was saved whole")
    return Table(file, root)
