"""What the readers of this folder find, each thing with the place where it was read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from envgen.pycode.facts import Code, Import, Use
from envgen.target.dependency import Dependency

# How the project brings a package up:
# - installs: a command that the project itself runs, in a notebook or a Dockerfile
# - advises: a command that a README tells its reader to run
# - states: a version in a README's prose
# - ran: what a notebook recorded of the environment that it ran in
# - elsewhere: it is fetched from a place that envgen cannot take it from
Kind = Literal["installs", "advises", "states", "ran", "elsewhere"]
# The subject of a mention whose value is one of Keras's back ends.
BACKEND = "KERAS_BACKEND"


@dataclass(frozen=True)
class Mention:
    # A package's name in pip's normal form, or python, cuda or BACKEND.
    subject: str
    # A version specifier, which may be empty.
    value: str
    where: str
    kind: Kind
    # What to install, where a command says so.
    dependency: Dependency | None = None


@dataclass(frozen=True)
class Place:
    file: str
    line: int
    # Counted from 1 over all of a notebook's cells. 0 outside notebooks.
    cell: int = 0

    @property
    def part(self) -> str:
        return f"{self.file} cell {self.cell}" if self.cell else self.file

    def __str__(self) -> str:
        return self.part if self.cell else f"{self.file}:{self.line}"


@dataclass(frozen=True, eq=False)
class Source:
    """One file that was read."""

    # Relative to the project, with forward slashes.
    path: str
    # Its Python, by cell.
    python: tuple[tuple[int, Code], ...] = ()
    mentions: tuple[Mention, ...] = ()
    r_packages: tuple[tuple[str, Place], ...] = ()
    # The last part of each quoted path, which tells the scripts and saved models that it refers to.
    refers_to: frozenset[str] = frozenset()
    # Modules that it writes to disk as it runs.
    writes: frozenset[str] = frozenset()
    is_from_colab: bool = False
    # The last day on which a cell ran, where the notebook records it.
    ran_on: str | None = None

    @property
    def is_notebook(self) -> bool:
        return self.path.lower().endswith(".ipynb")

    def imports(self) -> Iterator[tuple[Import, Place]]:
        for cell, code in self.python:
            yield from ((each, Place(self.path, each.line, cell)) for each in code.imports)

    def uses(self) -> Iterator[tuple[Use, Place]]:
        """Those that the code cannot do without."""
        for cell, code in self.python:
            needed = (use for use in code.uses if not use.optional)
            yield from ((use, Place(self.path, use.line, cell)) for use in needed)
