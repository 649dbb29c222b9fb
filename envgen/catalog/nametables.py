"""Read matrices/names/*.csv: the releases in which each library has each name."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from envgen.base.data import checking, read_once, read_rows
from envgen.base.shapes import ShapeError
from envgen.base.versions import numbers

# Each table's first name, which is also its file's. One inside another comes before it.
ROOTS = (
    "tensorflow.keras",
    "tensorflow.compat.v1.keras",
    "tensorflow",
    "keras",
    "tf_keras",
    "numpy",
    "scipy",
    "pandas",
    "sklearn",
    "PIL",
)
_SPAN = re.compile(r"(\d+(?:\.\d+)*|)\.\.(\d+(?:\.\d+)*|)")


@dataclass(frozen=True)
class Spans:
    """A set of versions. Each pair is the first that is in it and the next that is not."""

    pairs: tuple[tuple[str, str], ...]

    @classmethod
    def parse(cls, text: str) -> Spans:
        """As in `1.4..2.0 2.3..`, where an end that is left out is open."""
        found = [_SPAN.fullmatch(span) for span in text.split()]
        if not all(found):
            raise ShapeError(text, "expected spans such as 1.4..2.0")
        return cls(tuple((span[1], span[2]) for span in found if span))

    def __contains__(self, version: str) -> bool:
        return self.gap(version) is None

    def gap(self, version: str) -> tuple[str, str] | None:
        """For a version outside the set: where the span before it ended, and the next starts."""
        own, ended = (*numbers(version), 0, 0), ""
        for first, after in self.pairs:
            if own < numbers(first):
                return ended, first
            if not after or own < numbers(after):
                return None
            ended = after
        return ended, ""


@dataclass(frozen=True)
class _Row:
    module: str
    releases: str
    names: str


@dataclass(frozen=True)
class _Objects:
    module: str
    names: str


@dataclass(frozen=True)
class _Release:
    library: str
    release: str
    wheel: str
    day: str


def _reader(root: str) -> Callable[[], Mapping[str, Spans]]:
    @read_once
    def read() -> Mapping[str, Spans]:
        file = f"names/{root}.csv"
        rows = read_rows(file, _Row)
        with checking(file):
            spans = {text: Spans.parse(text) for text in {row.releases for row in rows}}
        return {
            f"{row.module}.{name}": spans[row.releases]
            for row in rows
            for name in row.names.split()
        }

    return read


_READERS = {root: _reader(root) for root in ROOTS}


def name_table(root: str) -> Mapping[str, Spans]:
    """A name with no row exists wherever its module does, or is one that no release has."""
    return _READERS[root]()


@read_once
def keras_objects() -> frozenset[str]:
    """The layers, activations and the like that any Keras knows by name in a saved model."""
    rows = read_rows("names/keras-objects.csv", _Objects)
    return frozenset(name for row in rows for name in row.names.split())


@read_once
def release_days() -> Mapping[str, Mapping[str, str]]:
    """By library, then by release, oldest first."""
    days: dict[str, dict[str, str]] = {}
    for row in read_rows("names/releases.csv", _Release):
        days.setdefault(row.library, {})[row.release] = row.day
    return days
