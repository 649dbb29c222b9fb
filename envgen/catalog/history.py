"""When Python, Keras and NumPy changed, and what packages built on TensorFlow take for granted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from envgen.base.data import read_matrix, read_once
from envgen.base.versions import numbers


@dataclass(frozen=True)
class Break:
    package: str
    version: str
    day: str
    last_python: str


@dataclass(frozen=True)
class History:
    """matrices/history.toml, which explains the keys."""

    keras_3_from: str
    companion_names: str
    keras_parts: Sequence[str]
    numpy_2_builds_from: str
    breaks: Sequence[Break]
    python: Mapping[str, str]
    keras: Mapping[str, str]
    once_free: Mapping[str, str]
    often_undeclared: Mapping[str, str]


@read_once
def history() -> History:
    return read_matrix("history.toml", History)


def has_keras_3(tensorflow: str) -> bool:
    """Whether `import keras` gives Keras 3 beside this TensorFlow."""
    return numbers(tensorflow) >= numbers(history().keras_3_from)
