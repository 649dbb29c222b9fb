"""Read pyproject.toml, in the standard form and Poetry's, and Pipfile."""

from __future__ import annotations

import contextlib
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from poetry.core.constraints.version import parse_constraint

from envgen.errors import InputError
from envgen.project.lines import Kind, Line, included_lines, locate

_Shape = TypeVar("_Shape")
_MARKER_KEYS = ("sys_platform", "platform_system", "os_name", "platform_machine", "python_version")


def pyproject_lines(path: Path, text: str) -> Iterator[Line]:
    file = _Toml(path, text)
    if python := file.get(str, "project", "requires-python"):
        yield locate(path, text, "requires-python", "python", python)
    standard = file.get(list, "project", "dependencies")
    yield from file.listed(standard, "pip", "dependencies")
    for name in _dynamic_files(file):
        yield from included_lines(name, locate(path, text, name, "other").where, path, set())
    groups = [
        file.get(dict, "project", "optional-dependencies"),
        file.get(dict, "dependency-groups"),
    ]
    for key, group in (pair for each in groups for pair in each.items()):
        texts = [item for item in group if isinstance(item, str)] if isinstance(group, list) else []
        yield from file.listed(texts, "optional", key)
    poetry = ("tool", "poetry")
    # Beside a standard list, Poetry's only says where its packages come from.
    yield from file.tabled(
        file.get(dict, *poetry, "dependencies"), "optional" if standard else "pip"
    )
    yield from file.tabled(file.get(dict, *poetry, "dev-dependencies"), "optional")
    for name in file.get(dict, *poetry, "group"):
        yield from file.tabled(file.get(dict, *poetry, "group", name, "dependencies"), "optional")


def pipfile_lines(path: Path, text: str) -> Iterator[Line]:
    file = _Toml(path, text)
    for key in ("python_version", "python_full_version"):
        if python := file.get(str, "requires", key):
            yield locate(
                path, text, key, "python", f"=={python}.*" if python[0].isdigit() else python
            )
    yield from file.tabled(file.get(dict, "packages"), "pip")
    yield from file.tabled(file.get(dict, "dev-packages"), "optional")


def _dynamic_files(file: _Toml) -> list[str]:
    named = file.get(dict, "tool", "setuptools", "dynamic", "dependencies").get("file", [])
    return [str(name) for name in (named if isinstance(named, list) else [named])]


class _Toml:
    def __init__(self, path: Path, text: str) -> None:
        self._path, self._text = path, text
        try:
            self._root = tomllib.loads(text.replace("\N{NO-BREAK SPACE}", " "))
        except (ValueError, RecursionError) as error:
            problem, _, place = str(error).partition(" (at ")
            number = re.match(r"line (\d+)", place)
            line = number[1] if number else text.rstrip().count("\n") + 1
            raise InputError(
                f"{path}:{line}: not valid TOML: {problem}", hint="check this line"
            ) from error

    def get(self, shape: type[_Shape], *keys: str) -> _Shape:
        """An empty one where the file has none."""
        found: Any = self._root
        for key in keys:
            if key not in found:
                return shape()
            found = found[key]
            if not isinstance(found, shape if key is keys[-1] else dict):
                raise self._unexpected(key)
        return found if isinstance(found, shape) else shape()

    def listed(self, texts: list[Any], kind: Kind, key: str) -> Iterator[Line]:
        for text in texts:
            if not isinstance(text, str):
                raise self._unexpected(key)
            yield locate(self._path, self._text, text, kind)

    def tabled(self, table: dict[str, Any], kind: Kind) -> Iterator[Line]:
        """Entries such as `pandas = "^1.3"` and `httpx = {version = "*", extras = ["http2"]}`."""
        for name, value in table.items():
            for entry in value if isinstance(value, list) else [value]:
                entry = {"version": entry} if isinstance(entry, str) else entry
                try:
                    said = _requirement(name, entry)
                except (ValueError, TypeError, AttributeError) as error:
                    raise self._unexpected(name) from error
                if name.lower() == "python":
                    yield self._line(name, "python", said[len(name) :])
                else:
                    yield self._line(name, "optional" if entry.get("optional") else kind, said)

    def _line(self, key: str, kind: Kind, said: str) -> Line:
        keyed = re.search(rf"(?m)^[ \t]*[\"']?({re.escape(key)}[\"']? *=)", self._text)
        return locate(self._path, self._text, keyed[1] if keyed else key, kind, said or ">=3")

    def _unexpected(self, key: str) -> InputError:
        where = self._line(key, "other", key).where
        return InputError(
            f"{where}: cannot understand the value of {key[:60]!r}", hint="check this line"
        )


def _requirement(name: str, entry: dict[str, Any]) -> str:
    if address := next((entry[key] for key in ("git", "url", "file", "path") if key in entry), ""):
        return address if address.startswith(".") else f"{name} @ {address}"
    extras = f"[{','.join(entry['extras'])}]" if entry.get("extras") else ""
    markers = [f"({entry['markers']})"] if entry.get("markers") else []
    markers += [f"{key} {entry[key]}" for key in _MARKER_KEYS if key in entry]
    markers += [f'sys_platform == "{entry["platform"]}"'] if "platform" in entry else []
    for clause in SpecifierSet(_specifier(entry.get("python", "*"))):
        version = clause.version.removesuffix(".*")
        key = "python_full_version" if version.count(".") > 1 else "python_version"
        markers.append(f'{key} {clause.operator} "{version}"')
    condition = f"; {' and '.join(sorted(markers))}" if markers else ""
    return f"{name}{extras}{_specifier(entry.get('version', '*'))}{condition}"


def _specifier(text: str) -> str:
    """pip's form of a range that may be Poetry's. Of alternatives, the newest."""
    with contextlib.suppress(InvalidSpecifier):
        return str(SpecifierSet("" if text.strip() == "*" else text))
    newest = str(parse_constraint(text)).split("||")[-1].strip()
    return (
        "" if newest == "*" else str(SpecifierSet(f"=={newest}" if newest[0].isdigit() else newest))
    )
