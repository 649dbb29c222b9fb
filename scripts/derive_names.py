"""Rewrite matrices/names/*.csv: which releases of each library have which names.

It reads the last patch of each minor from its wheel, and runs none of it. It follows imports,
`import *`, `__all__`, stubs and a module's `__getattr__`. Where a module makes its names as it
runs, the text cannot show that one is missing: that release then has the name if the judged release
on either side does. A name gets a row only if its releases differ from those of its module.

With --check PYTHON, it instead compares the tables with what that Python really imports.
"""

from __future__ import annotations

import argparse
import itertools
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from envgen.base.data import MATRICES
from envgen.base.folders import cache_folder
from envgen.base.network import read_network
from envgen.base.versions import minor
from scripts.names import check
from scripts.names.libraries import FIRST, TABLES, Scan, Table, releases
from scripts.names.wheels import Shelf

_FOLDER = MATRICES / "names"
_HEAD = "# Written by `make names`, from the wheels in releases.csv.\n"
_NOT_API = {"tests", "setup", "conftest", "print_function", "absolute_import", "division"}
_SAVED_BY_NAME = ("activations", "constraints", "initializers", "layers", "models", "regularizers")
_DEEPEST = 6
_WIDTH = 400
_Path = tuple[str, ...]


def candidates(table: Table, scan: Scan) -> Iterator[_Path]:
    waiting: list[_Path] = [()]
    while waiting:
        path = waiting.pop()
        names = set[str]()
        for module in filter(None, scan.tree.follow(scan.module, path) or ()):
            # A module that another only imports for itself is listed under its own name.
            if not path or module.endswith("." + ".".join(path)):
                names |= scan.tree.submodules(module)
                if table.lists_names_of(path):
                    names |= scan.tree.offered(module, table.with_imports)
        for name in filter(_is_public, names):
            yield (inner := (*path, name))
            if len(inner) < _DEEPEST and name not in path and table.lists_modules_of(inner):
                waiting.append(inner)


def _is_public(name: str) -> bool:
    is_private = name.startswith("_") or name.endswith(("_test", "_pb2"))
    return name.isidentifier() and not is_private and name not in _NOT_API


def judged(scans: Sequence[Scan], path: _Path) -> list[bool | None]:
    """SciPy 1.8 made files of some packages. They list old modules that no import finds."""
    verdicts = [scan.tree.has(scan.module, path) for scan in scans]
    if scans[0].module != "scipy":
        return verdicts
    beside = [
        {n for p in scan.tree.follow(scan.module, path[:-1]) or () for n in scan.tree.submodules(p)}
        for scan in scans
    ]
    if not any(path[-1] in names for names in beside):
        return verdicts
    return [has and bool(names) for has, names in zip(verdicts, beside, strict=True)]


def settled(verdicts: Sequence[bool | None]) -> tuple[bool, ...]:
    """Each None takes the word of the judged release on either side, and a yes wins."""
    if None not in verdicts:
        return tuple(map(bool, verdicts))

    def latest(last: bool | None, own: bool | None) -> bool | None:
        return last if own is None else own

    def carried(run: Sequence[bool | None]) -> list[bool | None]:
        return list(itertools.accumulate(run, latest))

    both = zip(carried(verdicts), carried(verdicts[::-1])[::-1], strict=True)
    return tuple(True in pair or pair == (None, None) for pair in both)


def spans(labels: Sequence[str], present: Sequence[bool]) -> str:
    """`1.4..2.0 2.3..`: from 1.4 until before 2.0, and from 2.3 on."""
    # The first release read of a minor stands for the patches before it.
    starts = [""] + [b if minor(a) == minor(b) else minor(b) for a, b in itertools.pairwise(labels)]
    found = []
    for has, run in itertools.groupby(range(len(labels)), key=present.__getitem__):
        places = list(run)
        if has:
            found.append(f"{starts[places[0]]}..{[*starts, ''][places[-1] + 1]}")
    return " ".join(found)


def rows(table: Table, scans: Sequence[Scan]) -> Iterator[str]:
    paths = {path for scan in scans if scan.gives_rows for path in candidates(table, scan)}
    present: dict[_Path, tuple[bool, ...]] = {(): (True,) * len(scans)}
    grouped = defaultdict(list)
    for path in sorted(paths):
        own = settled(judged(scans, path))
        present[path] = tuple(a and b for a, b in zip(own, present[path[:-1]], strict=True))
        if any(present[path]) and present[path] != present[path[:-1]]:
            text = spans([scan.release for scan in scans], present[path])
            grouped[".".join((table.root, *path[:-1])), text].append(path[-1])
    for (module, text), names in sorted(grouped.items()):
        for line in textwrap.wrap(" ".join(names), _WIDTH):
            yield f"{module},{text},{line}\n"


def object_rows(scans: Sequence[Scan]) -> Iterator[str]:
    """Any other name in a saved model is the user's own."""
    for kind in _SAVED_BY_NAME:
        modules = ((s.tree, m) for s in scans for m in s.tree.follow(s.module, [kind]) or () if m)
        names = {name for tree, module in modules for name in tree.offered(module, True)}
        for line in textwrap.wrap(" ".join(sorted(filter(_is_public, names))), _WIDTH):
            yield f"{kind},{line}\n"


def write_releases(shelf: Shelf) -> None:
    wheels = [(name, *row) for name in FIRST for row in releases(name, shelf).items()]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda row: shelf.sources(*row[2]), wheels))
    lines = [
        f"{library},{release},{' '.join(wheel)},{shelf.first_day(wheel[0], release)}\n"
        for library, release, wheel in wheels
    ]
    head = "# Written by `make names`. The day is that of the release's first patch on the index.\n"
    _write("releases", [head, "library,release,wheel,day\n", *lines])


def _write(name: str, lines: list[str]) -> None:
    (_FOLDER / f"{name}.csv").write_text("".join(lines), encoding="utf-8", newline="\n")
    print(f"{name}.csv: {len(lines)} lines")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="such as numpy or tensorflow.keras; all if none")
    parser.add_argument("--wheels", type=Path, help="the folder that keeps what was fetched")
    parser.add_argument("--check", metavar="PYTHON", type=Path)
    options = parser.parse_args()
    if options.check:
        return check.report(options.check)
    shelf = Shelf(options.wheels or cache_folder("names"), read_network())
    write_releases(shelf)
    for table in TABLES:
        if table.root in options.tables or not options.tables:
            found = rows(table, list(table.scans(shelf)))
            _write(table.root, [_HEAD, "module,releases,names\n", *found])
    if "keras-objects" in options.tables or not options.tables:
        kerases = (table for table in TABLES if table.root in ("keras", "tensorflow.keras"))
        found = object_rows([scan for table in kerases for scan in table.scans(shelf)])
        _write("keras-objects", [_HEAD, "module,names\n", *found])
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
