"""The exact packages of one environment."""

from __future__ import annotations

from dataclasses import dataclass

from envgen.catalog.packages import pip_name
from envgen.catalog.stacks import Stack
from envgen.target.dependency import FromIndex, Source

# Stands for a path that would mean nothing on a teammate's machine.
LOCAL_FOLDER = "a local folder"
# The version of a folder or repository that has to be built to tell its own.
UNKNOWN_VERSION = "0+unknown"


@dataclass(frozen=True)
class CondaPackage:
    name: str
    version: str
    build: str
    build_number: int
    subdir: str
    file: str
    sha256: str | None
    md5: str
    size: int
    depends: tuple[str, ...]
    noarch: str | None = None
    site_packages: str | None = None

    @property
    def is_python_package(self) -> bool:
        return any(spec.split()[0] == "python" for spec in self.depends)


@dataclass(frozen=True)
class PipFile:
    name: str
    sha256: str
    # 0 where the index would not say.
    size: int
    # Empty in a lock read back from a bundle: addresses are kept out of its record.
    url: str = ""


@dataclass(frozen=True)
class PipPackage:
    name: str
    version: str
    # Every file that the target can install, the most widely usable first.
    # A folder and a git repository have none.
    files: tuple[PipFile, ...]
    source: Source = FromIndex()
    # What a git reference pointed at.
    commit: str | None = None
    # What a package with a direct source says that it needs, as pip requirements.
    requires: tuple[str, ...] = ()
    # The address of the index that it came from, unless that is the usual one. It holds no login,
    # has **** for a token, and is LOCAL_FOLDER for a folder on the machine that locked it.
    index: str | None = None

    @property
    def is_direct(self) -> bool:
        """Whether it is one particular folder, file or repository, and no index's."""
        return not isinstance(self.source, FromIndex)

    @property
    def is_from_usual_index(self) -> bool:
        return not self.is_direct and self.index is None


@dataclass(frozen=True)
class Lock:
    conda: tuple[CondaPackage, ...]
    pip: tuple[PipPackage, ...]
    # The day up to which packages were considered; None for no limit.
    as_of: str | None
    glibc: str | None
    # conda-forge's public address, whatever mirror was used. Empty when read back.
    channel: str = ""

    @property
    def conda_python_packages(self) -> dict[str, str]:
        """The versions of conda's Python packages, by their pip names."""
        return {pip_name(p.name): p.version for p in self.conda if p.is_python_package}

    @property
    def pip_after_conda(self) -> tuple[PipPackage, ...]:
        """The pip layer without what conda supplies."""
        supplied = self.conda_python_packages
        return tuple(package for package in self.pip if package.name not in supplied)

    @property
    def pip_versions(self) -> dict[str, str]:
        return {package.name: package.version for package in self.pip}

    @property
    def conda_versions(self) -> dict[str, str]:
        return {package.name: package.version for package in self.conda}

    @property
    def conda_in_install_order(self) -> list[CondaPackage]:
        """Each package after those it depends on, as far as cycles allow."""
        waiting = {package.name: package for package in self.conda}
        ordered: list[CondaPackage] = []

        def place(name: str) -> None:
            if package := waiting.pop(name, None):
                for spec in package.depends:
                    place(spec.split()[0])
                ordered.append(package)

        for name in ["python", *waiting]:
            place(name)
        return ordered

    def url_of(self, package: CondaPackage) -> str:
        return f"{self.channel}{package.subdir}/{package.file}"


def locked_distribution(stack: Stack, lock: Lock) -> str:
    """`tensorflow` stands in for `tensorflow-cpu` where a package needs that name."""
    is_replaced = (
        stack.distribution == "tensorflow-cpu" and "tensorflow-cpu" not in lock.pip_versions
    )
    return "tensorflow" if is_replaced else stack.distribution
