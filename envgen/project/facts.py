"""What a project's files say, whatever their format. Every reader yields these."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Literal

from packaging.specifiers import SpecifierSet

from envgen.target.dependency import Dependency


@dataclass(frozen=True)
class Origin:
    file: Path
    # 0 where the file as a whole says it.
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else str(self.file)


@dataclass(frozen=True)
class OptionalList:
    """Packages that are taken only on `--extra NAME` or `--group NAME`."""

    kind: Literal["extra", "group"]
    name: str


@dataclass(frozen=True)
class Fact:
    origin: Origin
    # As the file has it, for messages.
    text: str
    _: KW_ONLY
    only_with: OptionalList | None = None


@dataclass(frozen=True)
class Needs(Fact):
    """A package to install. A path in its source is absolute."""

    dependency: Dependency
    # conda's build string, where the file gives one.
    build: str = ""


@dataclass(frozen=True)
class Limits(Fact):
    """The versions that a package may have, if anything needs it: pip's constraint."""

    dependency: Dependency


@dataclass(frozen=True)
class Locks(Fact):
    """The version and the source that a lock file chose for a package."""

    dependency: Dependency


@dataclass(frozen=True)
class NeedsPython(Fact):
    versions: SpecifierSet


@dataclass(frozen=True)
class LeftOut(Fact):
    """Something that cannot be taken over."""

    why: str
    # Whether a package or a limit may be lost with it. `--strict` refuses those.
    is_loss: bool = True
