"""Tell a project's imports of its own files from those of packages."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator

from envgen.catalog.imports import import_facts
from envgen.pycode.facts import Import

_LIBRARIES = ("tensorflow", "keras", "tf_keras")


class OwnModules:
    def __init__(
        self, is_file: Callable[[str], bool], files: Iterable[str], names: Collection[str]
    ) -> None:
        """`files` and `names` are all that the project has, in whatever folder."""
        self._is_file, self._names = is_file, names
        self._folders_with: dict[str, list[str]] = {}
        for path in files:
            folder, name = posixpath.split(path.removesuffix("/__init__.py").removesuffix(".py"))
            self._folders_with.setdefault(name, []).append(folder)

    def is_own(self, imported: Import, importer: str) -> bool:
        if imported.level:
            return True
        if self._is_well_known(imported):
            # A folder of examples called tensorflow, or a utils/yaml.py, hides no package.
            folders = self._search_path(importer)
            found = (path for f in folders for path in self._files(f, [imported.top]))
            return any(path != importer for path in found)
        return imported.top in self._names or bool(self.files_of(imported, importer))

    def files_of(self, imported: Import, importer: str) -> list[str]:
        """The project's files that this import runs."""
        parts = imported.module.split(".") if imported.module else []
        if imported.level:
            folders = [importer]
            for _ in range(imported.level):
                folders = [posixpath.dirname(folders[0])]
        elif self._is_well_known(imported):
            folders = self._search_path(importer)
        else:
            # Scripts also add folders to sys.path, and Python 2 looked beside the importing file.
            beside, anywhere = posixpath.dirname(importer), self._folders_with.get(parts[0], [])
            folders = [beside, *self._search_path(importer), *anywhere[:1]]
        for folder in dict.fromkeys(folders):
            found = list(self._files(folder, parts))
            inside = posixpath.join(folder, *parts)
            found += [path for name in imported.names for path in self._files(inside, [name])]
            if found and (parts or imported.level):
                return found
        return []

    def _files(self, folder: str, parts: list[str]) -> Iterator[str]:
        for count in range(1, len(parts) + 1):
            stem = posixpath.join(folder, *parts[:count])
            yield from filter(self._is_file, (f"{stem}.py", f"{stem}/__init__.py"))

    def _search_path(self, importer: str) -> list[str]:
        folder = posixpath.dirname(importer)
        while folder and self._is_file(f"{folder}/__init__.py"):
            folder = posixpath.dirname(folder)
        return [folder, "", "src"]

    def _is_well_known(self, imported: Import) -> bool:
        facts = import_facts()
        top = imported.top
        return top in _LIBRARIES or top in facts.standard or top in facts.packages
