"""Follow a dotted name through the modules of some wheels, as Python would."""

from __future__ import annotations

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from scripts.names.modules import OPAQUE, Module, read_module

_ENDING = re.compile(r"(?:/__init__)?(?:\.pyi?|(?:\.[\w-]+)?\.so)$")
# Python's own modules that people reach through a library, as in `np.warnings`.
_PASSED_ON = ("math", "os", "sys", "warnings")


class Tree:
    def __init__(
        self, archives: Iterable[Path], folders: Mapping[str, str], hidden: Iterable[str] = ()
    ) -> None:
        """`folders` gives the folder in which each one's files also appear on import."""
        self._files: dict[str, dict[str, zipfile.ZipFile]] = defaultdict(dict)
        self._children: dict[str, set[str]] = defaultdict(set)
        for archive in map(zipfile.ZipFile, archives):
            for file in archive.namelist():
                moved = (to + file[len(at) :] for at, to in folders.items() if file.startswith(at))
                if not file.startswith(tuple(hidden)):
                    self._add(_ENDING.sub("", next(moved, file)).replace("/", "."), file, archive)
        self._read = cache(self._read_module)
        self._known: dict[tuple[str, str], frozenset[str] | None] = {}

    def _add(self, module: str, file: str, archive: zipfile.ZipFile) -> None:
        self._files[module][file] = archive
        while "." in module:
            module, _, child = module.rpartition(".")
            self._children[module].add(child)

    def is_module(self, name: str) -> bool:
        return name in self._files or name in self._children

    def _is_package(self, name: str) -> bool:
        return any("/__init__." in file for file in self._files.get(name, ()))

    def has(self, module: str, path: Iterable[str]) -> bool | None:
        """None where the text cannot tell."""
        places = self.follow(module, path)
        return None if places is None else bool(places)

    def follow(self, module: str, path: Iterable[str]) -> frozenset[str] | None:
        """The modules that the name may be. Empty if it does not exist."""
        places = frozenset([module] if self.is_module(module) else [])
        for part in path:
            found = [self._attribute(place, part) for place in places]
            places = frozenset(place for each in found for place in each or ())
            if not places and None in found:
                return None
        return places

    def submodules(self, module: str) -> set[str]:
        return self._children.get(module, set())

    def offered(self, module: str, with_imports: bool) -> set[str]:
        """What is worth a row. A package's imports from its own library always are."""
        found, waiting, seen = set[str](), [module], set[str]()
        while waiting:
            if (name := waiting.pop()) in seen or name not in self._files:
                continue
            seen.add(name)
            text, top = self._read(name), name.partition(".")[0]
            if name != module and text.is_listed_whole:
                found |= text.listed
                continue
            found |= text.declared
            if with_imports or self._is_package(name):
                ours = (top, "builtins")
                found |= {n for n, to in text.bound.items() if to and to[0].startswith(ours)}
            if name == top:
                found |= {n for n in _PASSED_ON if n in text.bound.get(n, ())}
            waiting += text.starred
        return found

    def _attribute(self, module: str, name: str) -> frozenset[str] | None:
        if module == OPAQUE:
            return None
        if (module, name) not in self._known:
            inside = frozenset([f"{module}.{name}"] if name in self.submodules(module) else [])
            # Imports go in circles.
            self._known[module, name] = inside
            bound = self._bound(module, name)
            self._known[module, name] = inside | (bound or frozenset()) if inside else bound
        return self._known[module, name]

    def _bound(self, module: str, name: str) -> frozenset[str] | None:
        text = self._read(module)
        places = {place for target in text.bound.get(name, ()) for place in self._target(target)}
        is_open = text.is_open
        for source in text.starred:
            found = self._starred(source, name)
            is_open |= found is None
            places |= found or set()
        if places or name in text.bound:
            return frozenset(places or ([] if name in self.submodules(module) else [OPAQUE]))
        # A stub lists the names that its module makes as it runs.
        has_stub = any(file.endswith(".pyi") for file in self._files.get(module, ()))
        return None if is_open and not has_stub else frozenset()

    def _starred(self, module: str, name: str) -> frozenset[str] | None:
        if not self.is_module(module):
            return None
        text = self._read(module)
        if text.listed and name not in text.listed:
            if text.is_listed_whole:
                return frozenset()
            # A list that grows as the module runs does not take in Python's own names.
            if {*text.bound.get(name, [None])} in ({f"builtins.{name}"}, {name}):
                return frozenset()
        return self._attribute(module, name)

    def _target(self, dotted: str) -> frozenset[str]:
        """Only modules are followed further, so the module of a plain name is not even read."""
        module, _, name = dotted.rpartition(".")
        if self.is_module(dotted):
            return frozenset([dotted])
        if name in self.submodules(module) or not name.islower():
            return frozenset([OPAQUE])
        if module in self._children or not self.is_module(module):
            top, *path = dotted.split(".")
            return self.follow(top, path) or frozenset([OPAQUE])
        return frozenset([OPAQUE])

    def _read_module(self, name: str) -> Module:
        files = self._files.get(name, {})
        # The stub comes first, so that the code has the last word on `__all__`.
        ordered = sorted(files, key=lambda file: not file.endswith(".pyi"))
        text = "\n".join(files[file].read(file).decode(errors="replace") for file in ordered)
        module = read_module(text, name, self._is_package(name))
        return replace(module, is_open=True) if any(f.endswith(".so") for f in files) else module
