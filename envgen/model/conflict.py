"""Why no set of packages meets a plan."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

Kind = Literal[
    # No index has a package, or that version of it.
    "missing",
    # Requirements exclude each other.
    "versions",
    # A package excludes the Python.
    "python",
    # A package brings another CUDA or cuDNN, or the stack's is incomplete.
    "cuda",
    # A package brings another build of the back end.
    "second-build",
]


@dataclass(frozen=True)
class Conflict:
    kind: Kind
    # For people. Nothing may branch on it.
    detail: tuple[str, ...]
    # The names, among those asked for or constrained, that take part in it, in the order given.
    involves: tuple[str, ...] = ()
    # Every package that the solver's explanation names, sorted.
    mentions: tuple[str, ...] = field(default=(), kw_only=True)
    # The index gives no upload times, so a cut-off date excluded everything.
    undated: bool = False
    # Releases that a cut-off date hid might have helped.
    may_be_dated: bool = True
    # The packages, asked for or not, that have no wheel here, with the versions in question.
    unbuilt: tuple[str, ...] = ()
    # Those whose metadata the solver could not read, likewise.
    malformed: tuple[str, ...] = ()
    # Those of which the solver found no release, or none that was asked for.
    absent: tuple[str, ...] = ()
    in_conda: bool = False
    # The solver's own words, of which `detail` is then the gist.
    solver_text: tuple[str, ...] = ()
