"""The rows of matrices/imports.toml and matrices/colab.csv."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

from packaging.utils import canonicalize_name

from envgen.base.data import read_matrix, read_once, read_rows
from envgen.catalog.packages import package_facts


@dataclass(frozen=True)
class ImportFacts:
    same_name: Sequence[str]
    renamed: Mapping[str, str]
    misnamed: Mapping[str, str]
    builds_of: Mapping[str, Sequence[str]]
    come_with_tensorflow: Sequence[str]
    come_with_r: Sequence[str]
    frameworks: Sequence[str]
    generic: Sequence[str]
    of_a_whole_system: Sequence[str]
    once_standard: Sequence[str]
    only_in_python_2: Sequence[str]

    @cached_property
    def packages(self) -> dict[str, str]:
        """Each well-known module's package."""
        return {**{name: canonicalize_name(name) for name in self.same_name}, **self.renamed}

    @cached_property
    def standard(self) -> frozenset[str]:
        """The modules that some Python 3 has by itself."""
        return sys.stdlib_module_names | {*self.once_standard, "__main__"}

    def package_of(self, module: str) -> str | None:
        """For a dotted name, since unrelated packages share a first part such as `google`."""
        parts = module.split(".")
        return self.packages.get(".".join(parts[:2])) or self.packages.get(parts[0])

    def meant_by(self, name: str) -> str:
        """The package that people mean by a name such as sklearn."""
        return self.misnamed.get(name) or package_facts().stand_ins.get(name, name)

    def alike(self, package: str) -> set[str]:
        """It, and the packages that install the same modules."""
        groups = [*package_facts().same_files, *([k, *v] for k, v in self.builds_of.items())]
        return {package, *(name for group in groups if package in group for name in group)}

    def is_generic(self, module: str) -> bool:
        """`utils` is, and so are `data_utils`, `my_model2` and anything very short."""
        words = module.lower().rstrip("0123456789").removeprefix("my").split("_")
        return len(module) < 3 or words[-1] in self.generic or "".join(words) in self.generic


@dataclass(frozen=True)
class ColabRuntime:
    """What Colab had from a day on: the minor version of each package."""

    day: str
    python: str
    tensorflow: str
    keras: str
    numpy: str
    scipy: str
    pandas: str
    scikit_learn: str
    matplotlib: str
    pillow: str

    @property
    def versions(self) -> dict[str, str]:
        known = ((name, minor) for name, minor in asdict(self).items() if minor and name != "day")
        return {canonicalize_name(name): minor for name, minor in known}


@read_once
def import_facts() -> ImportFacts:
    return read_matrix("imports.toml", ImportFacts)


@read_once
def _colab_runtimes() -> tuple[ColabRuntime, ...]:
    return read_rows("colab.csv", ColabRuntime)


def colab_on(day: str) -> ColabRuntime | None:
    """None for a day outside the record."""
    runtimes = _colab_runtimes()
    if day > runtimes[-1].day:
        return None
    return next((each for each in reversed(runtimes) if each.day <= day), None)
