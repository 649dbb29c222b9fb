"""What a project's files say, whatever their format. Every reader yields these."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Literal

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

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

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", canonicalize_name(self.name))

    def __str__(self) -> str:
        return f"--{self.kind} {self.name}"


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
    # The day on which conda built it, where the file tells that and no version.
    built: str | None = None


@dataclass(frozen=True)
class Reworded(Needs):
    """A line that its own tool would refuse, and whose meaning is plain."""

    why: str = ""


@dataclass(frozen=True)
class Limits(Fact):
    """The versions that a package may have, if anything needs it: pip's constraint."""

    dependency: Dependency


@dataclass(frozen=True)
class Locks(Fact):
    """The version and the source that a lock file chose for a package."""

    dependency: Dependency
    # Whether it stands for a line of the project's list, where the lock is read without that.
    is_listed: bool = False
    build: str = ""


@dataclass(frozen=True)
class NeedsPython(Fact):
    versions: SpecifierSet


@dataclass(frozen=True)
class LeftOut(Fact):
    """Something that cannot be taken over."""

    why: str
    # Whether a package or a limit may be lost with it. `--strict` refuses those.
    is_loss: bool = True
    # The package whose source cannot be had. No namesake may take its place.
    package: str = ""


@dataclass(frozen=True)
class Takes(Fact):
    """An optional list that comes along with the one in which this stands."""

    other: OptionalList


@dataclass(frozen=True)
class Offers(Fact):
    """The list in `only_with` exists, even if it is empty."""


@dataclass(frozen=True)
class HasIndex(Fact):
    """A pip index. The packages that name it have it as their source."""

    name: str
    # With no login.
    url: str
    # Whether packages that name no index are looked for on it: instead of the usual one, or too.
    searched: Literal["instead", "too"] | None = None
    # With the login that the file gives, for this run only.
    written: str = field(default="", repr=False, compare=False)


@dataclass(frozen=True)
class HasFolder(Fact):
    """A folder of wheels: pip's --find-links."""

    path: Path


@dataclass(frozen=True)
class NamesEnvironment(Fact):
    """Its text is the name."""


@dataclass(frozen=True)
class NamesPackage(Fact):
    """The folder is a package, whose name is the text. That is empty if only code could tell."""

    version: str | None = None
    # Whether it is meant to be installed. A pyproject.toml may only hold a list and settings.
    installs: bool = True


@dataclass(frozen=True)
class NeedsUnknown(Fact):
    """Only running code could tell what the package needs."""

    why: str = "only running it could tell what it needs, and envgen runs no project's code"
