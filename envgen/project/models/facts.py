"""Read matrices/names/models.toml, which explains the keys."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from envgen.base.data import read_matrix, read_once


@dataclass(frozen=True)
class Bytecode:
    python: str
    numbers: int
    first: int | None = None
    before: tuple[int, ...] = ()
    last: tuple[int, ...] = ()
    lacks: tuple[int, ...] = ()
    caches: Mapping[str, int] = field(default_factory=dict)
    covered: bool | None = None


@dataclass(frozen=True)
class ModelFacts:
    tf_keras_versions: Mapping[str, tuple[str, ...]]
    bytecode: tuple[Bytecode, ...]


@read_once
def model_facts() -> ModelFacts:
    return read_matrix("names/models.toml", ModelFacts)
