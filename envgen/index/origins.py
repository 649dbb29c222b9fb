"""Where one target's packages come from, if not from the usual index."""

from __future__ import annotations

from dataclasses import dataclass

from envgen.model.lock import PipPackage
from envgen.target.dependency import Dependency
from envgen.target.options import Index


@dataclass(frozen=True)
class Direct:
    """A folder, file or git repository, locked."""

    package: PipPackage
    extras: tuple[str, ...] = ()
    requires_python: str = ""
    runs_setup_py: bool = False
    # Only running it could tell what it needs.
    needs_unknown: bool = False


@dataclass(frozen=True)
class Origins:
    # The target's own, in their order. Those that only their files could name now have names.
    dependencies: tuple[Dependency, ...] = ()
    indexes: tuple[Index, ...] = ()
    direct: tuple[Direct, ...] = ()
    # The pip layer as it was locked before. Its packages keep their sources.
    locked: tuple[PipPackage, ...] = ()

    @property
    def notices(self) -> tuple[str, ...]:
        built = [
            f"Installing will run the setup.py of {each.package.name}."
            for each in self.direct
            if each.runs_setup_py
        ]
        unknown = [
            f"Only running its code could tell what {each.package.name} needs, so none of that "
            "was locked for it. Add what it needs with `envgen add`."
            for each in self.direct
            if each.needs_unknown
        ]
        return (*built, *unknown)

    def direct_named(self, name: str) -> Direct | None:
        return next((each for each in self.direct if each.package.name == name), None)

    def index_serving(self, name: str) -> Index | None:
        return next((index for index in self.indexes if name in index.packages), None)

    def locked_before(self, name: str) -> PipPackage | None:
        return next((package for package in self.locked if package.name == name), None)
