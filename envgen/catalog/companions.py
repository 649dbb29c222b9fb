"""Packages built on TensorFlow: what they ask of a stack, and which pairings were tried."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from envgen.base.data import checking, read_matrix, read_once
from envgen.base.shapes import require_name
from envgen.base.versions import numbers
from envgen.catalog.history import has_keras_3, history
from envgen.catalog.load import load_catalog
from envgen.catalog.packages import package_facts

PAIRINGS = "companions.json"


@dataclass(frozen=True)
class Companion:
    """A row of matrices/companions.toml."""

    tensorflow: str = ""
    why: str = ""
    same_minor: bool = False
    keras_2: bool = False
    # Whether it also works where Keras runs on torch or JAX.
    any_backend: bool = False
    needs: Sequence[str] = ()
    needs_from: Mapping[str, Sequence[str]] = field(default_factory=dict)
    needs_before: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def needs_on(self, name: str, minor: str) -> Iterator[str]:
        """The requirements that its own metadata forgets, beside this TensorFlow."""
        yield from self.needs
        for table, applies in ((self.needs_from, True), (self.needs_before, False)):
            for edge, needs in table.items():
                yield from needs if (numbers(minor) >= numbers(edge)) == applies else ()
        if self.same_minor:
            yield f"{name}=={minor}.*"
        if self.keras_2 and has_keras_3(minor):
            yield f"tf-keras=={minor}.*"


@dataclass(frozen=True)
class Demand:
    """What one added package asks of the stack, from its row or from the package itself."""

    package: str
    # The TensorFlows that it can run on, and why: that completes the sentence "NAME ...".
    tensorflow: str = ""
    why: str = ""
    keras_2: bool = False
    # The day of its release. A TensorFlow of that time is best, though others may do.
    made_on: str | None = None
    # The Pythons that it has wheels for. None if that is no limit.
    pythons: tuple[str, ...] | None = None
    needs: tuple[str, ...] = ()
    # A specifier, which may be empty, if it is torch or needs torch.
    torch: str | None = None
    # It imports Keras 2 as `keras`, so tf-keras would leave it with two.
    plain_keras_2: bool = False
    # The TensorFlows that an extra names which nobody asked for. They are best; others may do.
    extra_limit: str = ""
    # A specifier, which may be empty, if it is keras or tf-keras itself.
    keras: str | None = None


@dataclass(frozen=True)
class Pairing:
    """One real use of a package beside a TensorFlow. Only the verification script writes these."""

    package: str
    version: str
    tensorflow: str
    python: str
    date: str
    failure: str = ""


@read_once
def companions() -> dict[str, Companion]:
    rows = read_matrix("companions.toml", dict[str, Companion])
    with checking("companions.toml"):
        for name, row in rows.items():
            SpecifierSet(row.tensorflow)
            for minor in (*row.needs_from, *row.needs_before):
                require_name(minor, load_catalog().minors, name, "tensorflow.toml")
                list(map(Requirement, row.needs_on(name, minor)))
    return rows


@read_once
def pairings() -> tuple[Pairing, ...]:
    rows = read_matrix(PAIRINGS, tuple[Pairing, ...])
    with checking(PAIRINGS):
        for row in rows:
            require_name(row.package, [*companions(), "tensorboard"], "package", "companions.toml")
            require_name(row.tensorflow, load_catalog().minors, row.package, "tensorflow.toml")
    return rows


def is_named_after_tensorflow(name: str) -> bool:
    """Whether a package's name alone shows that it is built on TensorFlow or Keras."""
    is_part = name in package_facts().tensorflows or name in history().keras_parts
    return name in companions() or (not is_part and bool(re.match(history().companion_names, name)))


def was_tested(package: str, version: str, minor: str) -> bool:
    wanted = (package, version, minor, "")
    return any((p.package, p.version, p.tensorflow, p.failure) == wanted for p in pairings())
