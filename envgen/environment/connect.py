"""Connect and disconnect the front ends of an installed environment, by running connect.py."""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from envgen.base import prefix as layout
from envgen.base import process
from envgen.base.joining import embedded_data
from envgen.environment.registry import original_of
from envgen.errors import InputError, ToolError
from envgen.frontends import CONNECT_SCRIPT
from envgen.frontends.rendering import connect_files
from envgen.report import Reporter

_RECORD = Path("etc", "envgen", "connections.json")
# What connect.py says, by kind: changes, notes, warnings, errors, files.
_Said = dict[str, list[str]]


@contextmanager
def connections(folder: Path, prefix: Path, reporter: Reporter) -> Iterator[Callable[[], None]]:
    """Enter before the prefix is rebuilt, and call the result once it is.

    `folder` holds the target's generated files. An exception puts the user's files back.
    """
    # A copy's record lists the connections of the environment that it was copied from.
    earlier = None if original_of(prefix) else _read(prefix / _RECORD)
    originals: dict[Path, bytes | None] = {}
    said: _Said = {}

    def connect_now() -> None:
        if earlier:
            (prefix / _RECORD).parent.mkdir(parents=True, exist_ok=True)
            (prefix / _RECORD).write_bytes(earlier)
        elif not (folder / CONNECT_SCRIPT).exists():
            return
        reporter.step("Connecting it to R, Jupyter or Spyder")
        for path in map(Path, _connect(folder, prefix, "--dry-run")["files"]):
            if not path.is_relative_to(prefix):
                originals[path] = _read(path)
        said.update(_connect(folder, prefix))

    try:
        yield connect_now
    except BaseException:
        for path, content in originals.items():
            _put_back(path, content, reporter)
        raise
    # Last, so that the next steps have not scrolled away.
    _tell(said, reporter)


def disconnect(prefix: Path, reporter: Reporter) -> None:
    """Undo what was connected. It needs neither the bundle nor the environment's Python."""
    if (prefix / _RECORD).exists() and not original_of(prefix):
        _tell(_undo(prefix), reporter)


def _connect(folder: Path, prefix: Path, *options: str) -> _Said:
    """With the bundle's settings and this envgen's code: the stored code may predate a fix."""
    script = folder / CONNECT_SCRIPT
    if not script.exists():
        return _undo(prefix, *options)
    try:
        settings: Any = embedded_data(script.read_text(encoding="utf-8"))["front_ends"]
        files = connect_files(settings)
    except (ValueError, LookupError, TypeError, OSError) as error:
        raise InputError(f"{script} is damaged", hint="`envgen make` writes it again") from error
    return _run(layout.python_of(prefix), files, f"--bundle={folder}", *options)


def _undo(prefix: Path, *options: str) -> _Said:
    return _run(Path(sys.executable), connect_files({}), "--undo", f"--prefix={prefix}", *options)


def _run(python: Path, files: dict[str, str], *options: str) -> _Said:
    with tempfile.TemporaryDirectory(prefix="envgen-") as scratch:
        for name, text in files.items():
            Path(scratch, name).write_text(text, encoding="utf-8")
        result = process.run([python, "-I", Path(scratch, CONNECT_SCRIPT), "--json", *options])
    try:
        return dict(json.loads(result.stdout))
    except ValueError as error:
        raise ToolError(
            "cannot connect or disconnect the front ends",
            details=result.tail(),
            hint=f"run the bundle's {CONNECT_SCRIPT} with the environment's Python to see why",
        ) from error


def _tell(said: _Said, reporter: Reporter) -> None:
    for line in said.get("changes", []) + said.get("notes", []):
        reporter.notice(line)
    # The environment is good even where a front end's file cannot be written.
    for line in said.get("warnings", []) + said.get("errors", []):
        reporter.warning(line)


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _put_back(path: Path, content: bytes | None, reporter: Reporter) -> None:
    try:
        if content is None:
            path.unlink(missing_ok=True)
            if path.name == "kernel.json":
                with suppress(OSError):
                    path.parent.rmdir()
        elif content != _read(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        reporter.warning(f"Cannot put {path} back as it was: {error.strerror}.")
