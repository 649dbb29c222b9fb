"""Read users' YAML with every scalar as text, so that 3.10 never becomes 3.1."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from envgen.base.textfile import read_text
from envgen.errors import InputError

MAX_BYTES = 128 * 1024
MAX_DEPTH = 20
MAX_ALIASES = 500
MAX_VALUES = 20_000
_STANDARD_TAG, _PLAIN_TAGS = "tag:yaml.org,2002:", {"str", "int", "float", "bool", "seq", "map"}
_NULLS = {"", "~", "null", "Null", "NULL"}


@dataclass(frozen=True)
class Node:
    """A value and its line. In a mapping, that is the line of its key."""

    value: str | list[Node] | dict[str, Node] | None
    line: int
    size: int = 1

    def plain(self) -> Any:
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        return self.value


def read_yaml_text(path: Path) -> str:
    return plain_yaml(read_text(path, MAX_BYTES))


def plain_yaml(text: str) -> str:
    """With the tabs and no-break spaces that YAML forbids made spaces."""
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    return re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), text).replace("\t", " ")


def parse_yaml(text: str, name: str, max_values: int = MAX_VALUES) -> Node:
    if conflict := re.search(r"(?m)^<{7} ", text):
        line = text.count("\n", 0, conflict.start()) + 1
        raise InputError(f"{name}:{line}: unresolved merge conflict", hint="keep one side of it")
    try:
        return _Builder(YAML(typ="safe", pure=True).parse(text), name, max_values).document()
    except (YAMLError, AssertionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
        problem = getattr(error, "problem", None) or getattr(error, "reason", "unreadable")
        raise InputError(
            f"{name}:{line + 1}: not valid YAML: {problem}",
            hint="check the indentation, and put quotes around values that hold : > * or {",
        ) from error


class _Builder:
    """Builds nodes from parser events, and stops at the first limit passed."""

    def __init__(self, stream: Iterator[Any], name: str, max_values: int) -> None:
        self._events = stream
        self._name = name
        self._anchors: dict[str, Node] = {}
        self._aliases = 0
        self._values = 0
        self._max_values = max_values

    def document(self) -> Node:
        root = Node(None, 1)
        for event in self._events:
            if isinstance(event, events.DocumentStartEvent):
                node = self._node(next(self._events), 0)
                if root.value is not None and node.value is not None:
                    raise self._error(node.line, "a second YAML document", "remove the --- line")
                root = root if node.value is None else node
        return root

    def _node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if depth > MAX_DEPTH:
            raise self._error(line, f"nested deeper than the limit of {MAX_DEPTH} levels")
        if isinstance(event, events.AliasEvent):
            return self._alias(event.anchor, line)
        if event.tag and str(event.tag).removeprefix(_STANDARD_TAG) not in _PLAIN_TAGS:
            problem = "a value that starts with ! is a tag to YAML, not plain text"
            raise self._error(line, problem, 'put quotes around it, as in "!=2.22.0"')
        before = self._values
        self._count(1, line)
        value: str | list[Node] | dict[str, Node] | None
        if isinstance(event, events.ScalarEvent):
            value = None if not event.style and event.value in _NULLS else event.value
        elif isinstance(event, events.SequenceStartEvent):
            value = list(self._children(depth))
        else:
            value = self._mapping(depth)
        node = Node(value, line, self._values - before)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            yield self._node(event, depth + 1)

    def _mapping(self, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        children = self._children(depth)
        for key, node in zip(children, children, strict=True):
            if not isinstance(key.value, str):
                raise self._error(key.line, "a key must be plain text", "put quotes around it")
            if key.value in own:
                raise self._error(key.line, f"{key.value!r} is given twice", "keep one")
            if key.value != "<<":
                own[key.value] = Node(node.value, key.line, node.size)
                continue
            for source in node.value if isinstance(node.value, list) else [node]:
                if not isinstance(source.value, dict):
                    raise self._error(key.line, "<< must name a mapping")
                merged = {**source.value, **merged}
        return {**merged, **own}

    def _alias(self, anchor: str, line: int) -> Node:
        self._aliases += 1
        if self._aliases > MAX_ALIASES:
            raise self._error(line, f"more than the limit of {MAX_ALIASES} aliases")
        if anchor not in self._anchors:
            raise self._error(line, f"*{anchor} names nothing above it", "put quotes around it")
        node = self._anchors[anchor]
        self._count(node.size, line)
        return Node(node.value, line, node.size)

    def _count(self, values: int, line: int) -> None:
        self._values += values
        if self._values > self._max_values:
            raise self._error(
                line, f"more than the limit of {self._max_values} values, aliases included"
            )

    def _error(self, line: int, problem: str, hint: str = "simplify the file") -> InputError:
        return InputError(f"{self._name}:{line}: {problem}", hint=hint)
