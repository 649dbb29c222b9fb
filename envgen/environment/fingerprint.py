"""Lets `run` skip the comparison while nothing that it reads has changed."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from envgen.base import prefix as layout
from envgen.base.folders import any_length, cache_folder
from envgen.bundle.finding import PENDING, RECORD
from envgen.bundle.receipt import RECEIPT
from envgen.environment.ownership import owner_now
from envgen.errors import EnvgenError


def note_match(bundle: Path, prefix: Path, read: Iterable[Path]) -> None:
    """The comparison found nothing to say. `read` are the files and folders that it looked in."""
    watched = sorted({*map(str, read)})
    with suppress(OSError, EnvgenError):
        _note(prefix).write_text(json.dumps([_fingerprint(bundle, prefix, watched), watched]))


def still_matches(bundle: Path, prefix: Path) -> bool:
    try:
        noted, watched = json.loads(_note(prefix).read_bytes())
        return bool(noted == _fingerprint(bundle, prefix, watched))
    except (OSError, ValueError, TypeError, EnvgenError):
        return False


def _note(prefix: Path) -> Path:
    return cache_folder("compared") / hashlib.sha256(os.fsencode(prefix)).hexdigest()[:32]


def _fingerprint(bundle: Path, prefix: Path, watched: Iterable[str]) -> str:
    fixed = (bundle / "envgen.yml", bundle / RECORD, bundle / PENDING, prefix / RECEIPT)
    paths = [*fixed, layout.python_of(prefix), prefix / "pyvenv.cfg", *map(Path, watched)]
    states = [sorted(_states(str(any_length(path)))) for path in paths]
    return hashlib.sha256(ascii([owner_now(bundle, prefix), states]).encode()).hexdigest()


def _states(top: str) -> Iterator[tuple[str, int, int]]:
    """The name, size and time of each file. There may be 30,000, so it makes no Path of any."""
    folders = [top] if os.path.isdir(top) else []  # noqa: PTH112
    if not folders and os.path.exists(top):  # noqa: PTH110
        status = os.stat(top)  # noqa: PTH116
        yield "", status.st_size, status.st_mtime_ns
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    status = entry.stat(follow_symlinks=False)
                    yield entry.name, status.st_size, status.st_mtime_ns
                elif not entry.path.endswith(("__pycache__", layout.R_SETTINGS)):
                    folders.append(entry.path)
