"""Spare typer its validators where a value needs none: they take a quarter of a short run."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import Any

_NOT_PLAIN = object()


def take_plain_values(command: Any) -> None:
    """Anything else, a mistake included, still goes to typer. So does all, should typer change."""
    command.get_params = partial(_params, command.get_params)
    for subcommand in getattr(command, "commands", {}).values():
        take_plain_values(subcommand)


def _params(by_typer: Any, context: Any) -> Any:
    """Only here is --help among them."""
    for param in (params := by_typer(context)):
        kind = getattr(getattr(param, "type_descriptor", None), "annotation", None)
        if kind and "process_value" not in vars(param):
            param.process_value = partial(_process, param, kind, param.process_value)
    return params


def _process(param: Any, kind: object, by_typer: Any, context: Any, value: object) -> object:
    plain = _NOT_PLAIN if param.required and not value else _plain(kind, value)
    if plain is _NOT_PLAIN:
        return by_typer(context, value)
    return param.callback(context, param, plain) if param.callback else plain


def _plain(kind: object, value: object) -> object:
    if kind in (list[str], list[Path]) and isinstance(value, list | tuple | None):
        items = [_plain(str if kind == list[str] else Path, item) for item in value or ()]
        return _NOT_PLAIN if _NOT_PLAIN in items else items
    if kind in (bool, str, Path) and value is None:
        return None
    if kind is bool and isinstance(value, bool):
        return value
    if not isinstance(value, str) or not value.isprintable():
        return _NOT_PLAIN
    if kind is Path and (os.access(value, os.R_OK) or not os.path.lexists(value)):
        return Path(value)
    return value if kind is str else _NOT_PLAIN
