"""What one file or notebook cell of Python says."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Import:
    # Without its leading dots, which `level` counts. Empty in `from . import x`.
    module: str
    line: int
    # What follows `from module import`.
    names: tuple[str, ...] = ()
    level: int = 0
    # The code works without it: a failure is caught, or a test of version or platform skips it.
    optional: bool = False
    # Outside every function and `if`, so it runs whenever the file is imported.
    at_once: bool = True

    @property
    def top(self) -> str:
        return self.module.partition(".")[0]


@dataclass(frozen=True, slots=True)
class Use:
    """A name from an imported module, in full: `tensorflow.contrib.slim` for `tf.contrib.slim`."""

    name: str
    line: int = 0
    # As for an import. A branch that never runs is optional too.
    optional: bool = False
    at_once: bool = True
    # A row of matrices/names/signs.toml, for what the name alone does not show. Where the code does
    # not say whose method or key it is, `name` is the library, such as `pandas`, or empty.
    sign: str = ""
    # After `from a import *`, or two imports under one name, all that it may be, `name` included.
    candidates: tuple[str, ...] = ()

    @property
    def top(self) -> str:
        return self.name.partition(".")[0]


@dataclass(frozen=True, slots=True)
class Setting:
    """An environment variable that the code sets to a literal value."""

    variable: str
    value: str
    line: int
    optional: bool = False


@dataclass(frozen=True, slots=True)
class Code:
    imports: tuple[Import, ...] = ()
    # Each once, at the place where it is surest to run. What is imported is a use too.
    uses: tuple[Use, ...] = ()
    settings: tuple[Setting, ...] = ()
    # The names that it defines or imports outside functions and classes.
    defines: frozenset[str] = frozenset()
    # The first line that only Python 2 accepts.
    python2_line: int | None = None
    # The first line that cannot be read for another reason. Those around it are still read.
    broken_line: int | None = None
