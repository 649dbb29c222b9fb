"""What `make --from` took into envgen.yml, and from which files."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from envgen.model.uses import UsedName


@dataclass(frozen=True)
class Adopted:
    """One `make --from`. Its fields' names are the record's keys."""

    # The target's label. None is the top level of envgen.yml.
    target: str | None = None
    # What was given to --from. All paths are relative to the bundle.
    given: tuple[str, ...] = ()
    # The digest of each file that was read.
    files: Mapping[str, str] = field(default_factory=dict)
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    # What it wrote to envgen.yml: the entries of `add:`, and the other keys with their values.
    add: tuple[str, ...] = ()
    keys: Mapping[str, Any] = field(default_factory=dict)
    # The libraries' names in the project's code, which the smoke test looks for.
    uses: tuple[UsedName, ...] = ()


def located(
    bundle: Path, given: Iterable[Path], read: Iterable[Path]
) -> tuple[tuple[str, ...], dict[str, str]]:
    """`Adopted.given` and `.files`. A path outside the project is this machine's, and left out."""
    bundle, given = bundle.resolve(), [_resolved(path) for path in given]
    root = _project_root(bundle, given)

    def by_relative_path(paths: Iterable[Path]) -> dict[str, Path]:
        inside = (path for path in paths if path.is_relative_to(root))
        return {Path(os.path.relpath(path, bundle)).as_posix(): path for path in inside}

    files = sorted(by_relative_path(map(_resolved, read)).items())
    digests = {path: digest for path, file in files if (digest := text_digest(file))}
    return tuple(by_relative_path(given)), digests


def text_digest(file: Path) -> str | None:
    """Ignores CRLF and a byte order mark. None where there is no file to read."""
    if not os.path.isfile(file) or not os.access(file, os.R_OK):  # noqa: PTH113
        return None
    digest = hashlib.sha256()
    with file.open("rb") as lines:
        for number, line in enumerate(lines):
            text = line if number else line.removeprefix(b"\xef\xbb\xbf")
            digest.update(text.replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def _resolved(path: Path) -> Path:
    """A file that is a link keeps its own name, which is the one that a clone has."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _project_root(bundle: Path, given: Iterable[Path]) -> Path:
    """The highest of the bundle's parent, its repository, and an adopted folder that holds it."""
    folders = {path if path.is_dir() else path.parent for path in given}
    repository = next((up for up in (bundle, *bundle.parents) if (up / ".git").exists()), None)
    roots = [repository or bundle.parent, *(up for up in bundle.parents if up in folders)]
    return min(roots, key=lambda root: len(root.parts))
