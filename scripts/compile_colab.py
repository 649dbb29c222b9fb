"""Write matrices/colab.csv from the history of a clone of googlecolab/backend-info.

Usage: python -m scripts.compile_colab CLONE
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from dataclasses import fields

from envgen.base import process
from envgen.base.data import MATRICES
from envgen.catalog.imports import ColabRuntime

_COLUMNS = [field.name for field in fields(ColabRuntime)]
_HEADING = """\
# The minor versions in Colab's runtime from each day on. The last row is the end of the record.
# Written by scripts/compile_colab.py. Source: googlecolab/backend-info (Apache-2.0).
"""


def _git(clone: str, *arguments: str) -> str:
    return process.run(["git", "-C", clone, *arguments]).stdout


def _runtimes(clone: str) -> Iterator[list[str]]:
    log = _git(clone, "log", "--reverse", "--format=%H %cs", "--", "pip-freeze.txt")
    commit_of_day = {day: commit for commit, day in map(str.split, log.splitlines())}
    for day, commit in sorted(commit_of_day.items()):
        text = "\n".join(
            _git(clone, "show", f"{commit}:{name}") for name in ("pip-freeze.txt", "os-info.txt")
        )
        yield [day, *(_minor(name.replace("_", "-"), text) for name in _COLUMNS[1:])]


def _minor(name: str, text: str) -> str:
    """From `name==1.2.3`, `Python 1.2.3` or the address of a wheel."""
    found = re.search(rf"(?im)^{name}(?:==| | @ .*/{name}-)(\d+\.\d+)", text)
    return found[1] if found else ""


def main(clone: str) -> None:
    runtimes = list(_runtimes(clone))
    rows = [_COLUMNS]
    for runtime in runtimes:
        if runtime[1:] != rows[-1][1:] or runtime is runtimes[-1]:
            rows.append(runtime)
    text = _HEADING + "".join(",".join(row) + "\n" for row in rows)
    (MATRICES / "colab.csv").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
