"""The packages that an environment holds, and the state of their files."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from envgen.base import installed
from envgen.base.folders import any_length
from envgen.base.prefix import R_SETTINGS

# A package's manager, "pip" or "conda", and its name there.
Key = tuple[str, str]
Damage = Literal["gone", "emptied", "shortened", "lengthened", "changed"]


@dataclass(frozen=True, eq=False)
class Held:
    """One installed copy of a package."""

    key: Key
    package: installed.Package

    @property
    def name(self) -> str:
        return self.key[1]

    @property
    def in_conda(self) -> bool:
        return self.key[0] == "conda"

    @property
    def version(self) -> str:
        return self.package.versions[0]

    @property
    def record(self) -> Path:
        return Path(self.package.record)

    @property
    def is_python(self) -> bool:
        return not self.in_conda or any("site-packages" in path for path in self.sizes)

    @cached_property
    def sizes(self) -> dict[str, str]:
        return installed.recorded_sizes(self.package)

    @cached_property
    def installed_at(self) -> int:
        """An installer writes its list of files last."""
        listed = self.record / "RECORD"
        return (listed if listed.is_file() else self.record).stat().st_mtime_ns

    @property
    def files(self) -> Iterator[str]:
        """Its record too, and for an old egg that lists nothing, its modules."""
        package = self.package
        modules = () if self.sizes or self.in_conda else installed.module_names(self.name, package)
        yield from self.sizes
        for top in (package.record, *(f"{package.folder}{os.sep}{m}" for m in modules)):
            yield from (file for file in (top, f"{top}.py") if os.path.isfile(file))  # noqa: PTH113
            yield from (f"{at}{os.sep}{name}" for at, _, names in os.walk(top) for name in names)

    @cached_property
    def damage(self) -> dict[str, Damage]:
        """The files that are not as they were installed, as far as their sizes show."""
        # Python writes compiled files again as it needs them.
        paths = (path for path in self.sizes if not path.endswith(".pyc"))
        return {path: found for path in paths if (found := self._damage_to(path))}

    def _damage_to(self, path: str) -> Damage | None:
        if (status := status_of(path)) is None:
            return "gone"
        recorded = self.sizes[path]
        if not recorded.isdecimal() or not stat.S_ISREG(status.st_mode):
            return None
        if status.st_size == int(recorded):
            return None
        if status.st_size == 0:
            return "emptied"
        # Installers put the environment's path into some files, and some records are just wrong.
        if status.st_mtime_ns <= self.installed_at:
            return None
        if self.in_conda and os.path.dirname(path).endswith(R_SETTINGS):  # noqa: PTH120
            return "changed"
        return "shortened" if status.st_size < int(recorded) else "lengthened"


def status_of(path: str) -> os.stat_result | None:
    try:
        return os.lstat(any_length(Path(path)) if os.name == "nt" else path)
    except OSError:
        return None


def held_in(prefix: Path) -> list[Held]:
    conda = [Held(("conda", n), p) for n, p in installed.conda_packages(prefix).items()]
    # conda's Python packages bring pip's kind of record too.
    condas = {os.path.dirname(path) for each in conda for path in each.sizes}  # noqa: PTH120
    condas |= {path for each in conda for path in each.sizes if path.endswith("-info")}
    pip = [Held(("pip", n), p) for n, p in installed.pip_records(prefix) if p.record not in condas]
    return [*conda, *pip]
