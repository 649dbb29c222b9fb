"""Show that the public package of an import's name is the one that the code means."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from envgen.catalog.platforms import Platform
from envgen.index.releases import PackageIndex
from envgen.pycode.facts import Code
from envgen.pycode.reading import read_code

# How many `from x import *` may lie between a module and the file that defines a name.
_DEEPEST = 4
_COMPILED = r"\.(c|cc|cpp|cu|pyx|f90|rs)$"


@dataclass(frozen=True)
class Proof:
    version: str
    # The names of the packages that it needs in turn.
    requires: frozenset[str]


def proof_for(
    module: str, used: Collection[str], day: str, index: PackageIndex, platform: Platform
) -> Proof | None:
    """A release from before `day` that has every one of the dotted names that the code uses."""
    releases = index.get(canonicalize_name(module)).matching(SpecifierSet())
    # Without upload times, nothing shows that it is older than the code.
    release = next((each for each in releases if each.day and each.day < day), None)
    inside = [name for name in used if "." in name]
    if not release or not inside:
        return None
    # One that may well fail to compile must not cost the user the whole environment.
    if not release.wheels(platform) and (
        not release.source or index.members(release.source, _COMPILED)
    ):
        return None
    file = min(release.files, key=lambda each: (not each.is_wheel, each.size))
    # A source archive has its modules one or two folders down.
    start = "" if file.is_wheel else "[^/]+/(?:src/)?"
    members = index.members(file, rf"^{start}{re.escape(module)}(?:\.py$|/.*\.pyi?$)")
    package = _Package({re.sub(f"^{start}", "", path): text for path, text in members.items()})
    if not all(map(package.has, inside)):
        return None
    metadata = index.metadata(file)
    requirements = map(Requirement, metadata.requires if metadata else ())
    always = (each.name for each in requirements if "extra" not in str(each.marker))
    return Proof(str(release.version), frozenset(map(canonicalize_name, always)))


class _Package:
    def __init__(self, files: Mapping[str, str]) -> None:
        self._files = files
        self._paths = {
            re.sub(r"(/__init__)?\.pyi?$", "", p).replace("/", "."): p for p in sorted(files)
        }
        self._read: dict[str, Code] = {}

    def has(self, dotted: str) -> bool:
        """Down to the first part that is no module: only running would tell what lies below."""
        module, *rest = dotted.split(".")
        for part in rest:
            if not self._is_module(f"{module}.{part}"):
                return self._defines(module, part, _DEEPEST)
            module = f"{module}.{part}"
        return True

    def _is_module(self, name: str) -> bool:
        return name in self._paths or any(each.startswith(f"{name}.") for each in self._paths)

    def _defines(self, module: str, name: str, depth: int) -> bool:
        if module not in self._paths or not depth:
            return False
        path = self._paths[module]
        if module not in self._read:
            self._read[module] = read_code(self._files[path])
        code, folders = self._read[module], path.split("/")[:-1]
        starred = (
            [*folders[: len(folders) - each.level + 1], each.module]
            if each.level
            else [each.module]
            for each in code.imports
            if "*" in each.names
        )
        return name in code.defines or any(
            self._defines(".".join(filter(None, parts)), name, depth - 1) for parts in starred
        )
