"""What importing a package would import, read from its text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from envgen.pycode.reading import read_code


def imported_at_once(files: Mapping[str, str]) -> set[str]:
    """The top-level modules, not its own. `files` has each text by its path in site-packages."""
    paths = {
        path.removesuffix(".py").removesuffix("/__init__").replace("/", "."): path for path in files
    }
    waiting, seen = [name for name in paths if "." not in name], set[str]()
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        waiting += filter(None, [name.rpartition(".")[0]])
        if name in paths:
            waiting += _imports(files[paths[name]], paths[name].split("/")[:-1])
    return {name for name in seen if "." not in name and name not in paths}


def _imports(text: str, package: list[str]) -> Iterator[str]:
    for found in read_code(text).imports:
        if found.at_once and not found.optional:
            start = package[: len(package) - found.level + 1] if found.level else []
            for name in found.names or ("",):
                yield ".".join(filter(None, [*start, found.module, name]))
