"""Turn parsed TOML or JSON into typed values, or say where it has another shape."""

from __future__ import annotations

import dataclasses
from collections import abc
from collections.abc import Iterable, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import (
    Any,
    Literal,
    NotRequired,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

from envgen.errors import did_you_mean, excerpt

_Shape = TypeVar("_Shape")
_NAMES = {
    str: "text",
    int: "a whole number",
    bool: "true or false",
    dict: "a table",
    list: "a list",
}


class ShapeError(ValueError):
    def __init__(self, where: str, problem: str, hint: str = "") -> None:
        super().__init__(f"{where}: {problem}" if where else problem)
        self.hint = hint


def conform(value: object, shape: type[_Shape], where: str = "", *, strict: bool = True) -> _Shape:
    """`shape` is made of dataclasses, TypedDicts, mappings, sequences, literals and optionals.

    Unless `strict`, keys that the shape does not have are passed over.
    """
    typed: _Shape = _conform(value, shape, where, strict)
    return typed


def require_name(name: str, known: abc.Collection[str], where: str, home: str) -> None:
    """`home` says where such names are defined."""
    if name not in known:
        raise ShapeError(where, f"{name!r} is not in {home}", did_you_mean(name, known))


def require_keys(
    given: Iterable[str], required: Iterable[str], known: Iterable[str], where: str
) -> None:
    given, known = list(given), list(known)
    for key in given:
        if key not in known:
            raise ShapeError(where, f"unknown key {key!r}", did_you_mean(key, known))
    for key in required:
        if key not in given:
            raise ShapeError(where, f"the key {key!r} is missing")


def _conform(value: Any, shape: Any, where: str, strict: bool) -> Any:
    if type(value) is shape or shape is Any:
        return value
    if shape in (str, int, bool):
        return _require(value, shape, where)
    origin, parts = _parts_of(shape)
    if origin in (UnionType, Union):
        (kind,) = (part for part in parts if part is not NoneType)
        return None if value is None else _conform(value, kind, where, strict)
    if origin is Literal:
        if value not in parts:
            raise ShapeError(where, f"{value!r} is not one of {', '.join(parts)}")
        return value
    if origin in (dict, abc.Mapping):
        pairs = _require(value, dict, where).items()
        return {
            _conform(key, parts[0], where, strict): _conform(v, parts[1], _at(where, key), strict)
            for key, v in pairs
        }
    if origin in (tuple, list, abc.Sequence):
        items = _require(value, list, where)
        if origin is tuple and parts[-1] is not ... and len(items) != len(parts):
            raise ShapeError(where, f"expected {len(parts)} values")
        if all(type(item) is parts[0] for item in items):
            return tuple(items)
        return tuple(_conform(item, parts[0], _row(where, item), strict) for item in items)
    table, (kinds, required) = _require(value, dict, where), _keys_of(shape)
    given = table.keys() if strict else [key for key in table if key in kinds]
    if not kinds.keys() >= table.keys() >= set(required):
        require_keys(given, required, kinds, where)
    # Most values are plain text, and every run reads thousands.
    nested = (key for key in given if type(table[key]) is not kinds[key])
    conformed = {key: _conform(table[key], kinds[key], _at(where, key), strict) for key in nested}
    return shape(**{key: table[key] for key in given} | conformed)


@cache
def _parts_of(shape: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(shape), get_args(shape)


@cache
def _keys_of(shape: Any) -> tuple[Mapping[str, Any], list[str]]:
    kinds = get_type_hints(shape)
    if is_typeddict(shape):
        # Where annotations are postponed, a TypedDict cannot see its own NotRequired.
        marked = get_type_hints(shape, include_extras=True)
        needed = (key for key in kinds if key in shape.__required_keys__)
        return kinds, [key for key in needed if get_origin(marked[key]) is not NotRequired]
    unset = dataclasses.MISSING
    fields = dataclasses.fields(shape)
    return kinds, [f.name for f in fields if f.default is unset and f.default_factory is unset]


def _require(value: Any, kind: type, where: str) -> Any:
    if type(value) is not kind:
        raise ShapeError(where, f"expected {_NAMES[kind]}, not {excerpt(repr(value), 40)}")
    return value


def _at(where: str, key: str) -> str:
    return f"{where}.{key}" if where else key


def _row(where: str, item: object) -> str:
    """People know a row by its first value, not by its number."""
    first = next(iter(item.values()), None) if isinstance(item, dict) else None
    return f"{where}[{first}]" if isinstance(first, str) else where
