"""The patterns and faults of matrices/doctor, as typed values."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from envgen.base.data import checking, read_matrix
from envgen.base.shapes import require_name
from envgen.catalog.imports import import_facts
from envgen.catalog.load import load_catalog
from envgen.findings import Severity

_LEADING_TEXT = re.compile(
    r"(?:\\b|\(\?P<\w+>(?=[^()|]*\)(?![*?{])))?((?:(?:\\\W|[^\\\[().*+?|^${])(?![*?{]))*)"
)
_LEADING_CHOICE = re.compile(r"\(\?:([^()]+)\)")


@dataclass(frozen=True)
class Signature:
    """One way in which a fault shows. docs/extending.md explains the fields."""

    id: str
    code: str
    cause: Sequence[str]
    fix: str
    severity: Severity = "error"
    patterns: Sequence[str] = ()
    shown_by: Sequence[str] = ()
    quotes: Sequence[str] = ()
    needs: Sequence[str] = ()
    unless: Sequence[str] = ()
    cleared_by: Sequence[str] = ()
    symptom: bool = False
    command: Literal["make", "doctor", "none"] = "make"
    forget: Sequence[Literal["driver", "python", "tensorflow"]] = ()
    assume_os: Literal["linux", "wsl", "windows", "macos"] | None = None
    front_end: Literal["r", "jupyter", "spyder", "dotnet"] | None = None
    keras: str | None = None
    # Those that would cure it, the best first.
    tensorflow: Sequence[str] = ()
    glibc: str | None = None
    add: Sequence[str] = ()
    on_cpu: bool = False
    # By a mark that is set, the one change to the existing environment that is enough.
    pins: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Pattern:
    mark: str
    regex: re.Pattern[str]
    # A word that every match holds, which spares most searches.
    word: str


@dataclass(frozen=True)
class _Faults:
    signature: tuple[Signature, ...]


@dataclass(frozen=True)
class _Settings:
    typical_gpu: str
    deduced: Sequence[str]
    own_modules: Sequence[str]
    launchers: Sequence[str]


@dataclass(frozen=True)
class _Clues:
    clues: Mapping[str, Sequence[str]]
    settings: _Settings
    native: Mapping[str, str]
    failing_cudnn: Mapping[str, Sequence[str]]
    unsearched_wheels: Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class _Noise:
    reason: str
    patterns: Sequence[str]


@dataclass(frozen=True)
class _Noises:
    noise: Sequence[_Noise]


@cache
def signatures() -> tuple[Signature, ...]:
    rows = read_matrix("doctor/faults.toml", _Faults).signature
    marks = {*_clues().clues, *_clues().settings.deduced, *(row.id for row in rows)}
    with checking("doctor/faults.toml"):
        for row in rows:
            for key in ("shown_by", "quotes", "needs", "unless", "cleared_by", "pins"):
                for mark in getattr(row, key):
                    require_name(mark, marks, f"signature[{row.id}].{key}", "clues.toml or here")
    return rows


@cache
def _clues() -> _Clues:
    clues, catalog = read_matrix("doctor/clues.toml", _Clues), load_catalog()
    releases = {*catalog.minors, *(stack.version for stack in catalog.stacks)}
    with checking("doctor/clues.toml"):
        for table in ("failing_cudnn", "unsearched_wheels"):
            for release in getattr(clues, table):
                require_name(release, releases, table, "tensorflow.toml")
    return clues


@cache
def _noise() -> dict[str, _Noise]:
    rows = read_matrix("doctor/noise.toml", _Noises).noise
    return {f"noise-{number}": row for number, row in enumerate(rows)}


def noise_reasons() -> dict[str, str]:
    """Why each mark of noise is harmless."""
    return {mark: row.reason for mark, row in _noise().items()}


def typical_gpu() -> str:
    return _clues().settings.typical_gpu


def own_modules() -> Sequence[str]:
    return _clues().settings.own_modules


def launchers() -> Sequence[str]:
    return _clues().settings.launchers


def package_of(module: str) -> str:
    """For a module that is installed, so that its name is no guess at a stranger's package."""
    known = {name.lower(): package for name, package in import_facts().packages.items()}
    return known.get(module) or re.sub(r"[ _]+", "-", module.strip("_"))


def native_package(name: str) -> str | None:
    """conda-forge's package for a library or program."""
    return _clues().native.get(name.lower())


def failing_cudnn(tensorflow: str) -> Sequence[str]:
    return _clues().failing_cudnn.get(tensorflow, ())


def unsearched_wheels(tensorflow: str) -> Sequence[str]:
    return _clues().unsearched_wheels.get(tensorflow, ())


@cache
def patterns() -> tuple[Pattern, ...]:
    sources: Mapping[str, Sequence[str]] = {
        **_clues().clues,
        **{signature.id: signature.patterns for signature in signatures()},
        **{mark: row.patterns for mark, row in _noise().items()},
    }
    return tuple(
        Pattern(mark, re.compile(source), _required_word(source))
        for mark, written in sources.items()
        for text in written
        for source in _alternatives(text)
    )


def _alternatives(source: str) -> list[str]:
    """A search is fast when it starts with plain text, so a leading choice becomes several."""
    choice = _LEADING_CHOICE.match(source)
    if not choice:
        return [source]
    return [start + source[choice.end() :] for start in choice[1].split("|")]


def _required_word(source: str) -> str:
    leading = _LEADING_TEXT.match(source)
    return max(re.findall(r"[^\W\d]+", leading[1] if leading else ""), key=len, default="")
