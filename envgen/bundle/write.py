"""Write a bundle all or nothing.

New files are staged inside the bundle. One rename marks them complete, and only then do they
replace the old ones. A run that dies before that rename changes nothing; after it, the next
run finishes the move.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from envgen.base.folders import (
    free_name,
    is_link,
    make_writable,
    remove_if_empty,
    remove_tree,
    rename,
)
from envgen.base.locks import exclusive
from envgen.bundle import record
from envgen.bundle.finding import PENDING, RECORD, command_for
from envgen.bundle.record import file_digest, odd_part
from envgen.errors import InputError, ToolError
from envgen.report import Reporter
from envgen.target.manifest import FILE_NAME as MANIFEST
from envgen.target.manifest import read_manifest

_STAGING = ".envgen-staging"
# envgen.yml as it was when the files were staged, which shows an edit made since.
_BEFORE = "envgen.yml.before"
_KEPT = ".edited"
_PATIENCE = 60


def recover(bundle: Path, reporter: Reporter) -> None:
    """Finish or discard what an interrupted run left."""
    if os.path.lexists(bundle / PENDING) or os.path.lexists(bundle / _STAGING):
        with exclusive(bundle, _PATIENCE), _disk_errors(bundle):
            _finish(bundle, reporter)


def refuse_foreign_files(bundle: Path, paths: list[str]) -> None:
    """Raise if writing these paths would replace anything that envgen did not generate."""
    for folder in (bundle, *bundle.parents):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file, not a folder", hint="choose another --out")
    old = record.read_record(bundle)
    known = {*old.files, RECORD} if old else set()
    foreign = [path for path in paths if _is_foreign(bundle, path, path in known)]
    if foreign:
        raise InputError(
            f"{bundle} holds files that envgen did not generate, and it will not write over them",
            details=foreign,
            hint="move them away, or choose another folder with --out",
        )


def write_bundle(
    bundle: Path,
    files: Mapping[str, bytes],
    manifest_text: str,
    text_when_read: str | None,
    reporter: Reporter,
) -> list[str]:
    """Returns the paths that changed. `text_when_read` is envgen.yml as this run first saw it."""
    with exclusive(bundle, _PATIENCE), _disk_errors(bundle):
        _finish(bundle, reporter)
        on_disk = read_manifest(bundle)
        current = on_disk.text if on_disk else None
        if current not in (text_when_read, manifest_text):
            raise ToolError(
                f"{bundle / MANIFEST} changed while envgen was working, so nothing was written",
                hint="run it again",
            )
        refuse_foreign_files(bundle, list(files))
        old = record.read_record(bundle)
        digests = old.files if old else {}
        changed = {p: c for p, c in files.items() if file_digest(bundle, p) != record.digest(p, c)}
        obsolete = [path for path in digests if path not in files and RECORD in changed]
        if current != manifest_text:
            if (bundle / MANIFEST).is_symlink():
                raise InputError(
                    f"{bundle / MANIFEST} is a link, so options cannot be saved in it",
                    hint=f"edit the file that it leads to, and run `{command_for('make', bundle)}`",
                )
            changed[MANIFEST] = _with_line_ends_of(bundle / MANIFEST, manifest_text)
        if changed:
            _stage(bundle, changed)
            _finish(bundle, reporter)
        return sorted([*changed, *obsolete])


def _is_foreign(bundle: Path, path: str, known: bool) -> bool:
    file = bundle / path
    blocked = any(os.path.lexists(p) and not p.is_dir() for p in file.parents)
    if blocked or odd_part(bundle, path) or file.is_dir():
        return True
    if known or not file.exists() or file.name.startswith("envgen_hook-"):
        return False
    with file.open("rb") as opened:
        return record.MARK.encode() not in opened.read(500)


def _is_inside(bundle: Path, path: str) -> bool:
    """A link in a cloned bundle must not lead a write or a deletion elsewhere."""
    return odd_part(bundle, path) in (None, path)


def _with_line_ends_of(path: Path, text: str) -> bytes:
    crlf = path.exists() and b"\r" in path.read_bytes()
    return (text.replace("\n", "\r\n") if crlf else text).encode()


def _stage(bundle: Path, files: Mapping[str, bytes]) -> None:
    existed = bundle.exists()
    staging = bundle / _STAGING
    staged = {f"files/{path}": content for path, content in files.items()}
    try:
        if MANIFEST in files and (bundle / MANIFEST).exists():
            staged[_BEFORE] = (bundle / MANIFEST).read_bytes()
        for path, content in staged.items():
            (staging / path).parent.mkdir(parents=True, exist_ok=True)
            with (staging / path).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        rename(staging, bundle / PENDING)
    except BaseException:
        remove_tree(staging)
        if not existed:
            remove_if_empty(bundle)
        raise


def _finish(bundle: Path, reporter: Reporter) -> None:
    """Safe to repeat after dying at any line: the record moves last, and says what else goes."""
    for name in (_STAGING, PENDING):
        _require_own(bundle / name)
    remove_tree(bundle / _STAGING)
    pending, staged = bundle / PENDING, bundle / PENDING / "files"
    if not pending.exists():
        return
    paths = [file.relative_to(staged).as_posix() for file in staged.rglob("*") if file.is_file()]
    old, new = _digests(bundle), _digests(staged)
    for path in (path for path in old if new and path not in new and _is_inside(bundle, path)):
        _make_way(bundle, path, old, reporter)
        make_writable(bundle / path)
        (bundle / path).unlink(missing_ok=True)
        for folder in Path(path).parents[:-1]:
            remove_if_empty(bundle / folder)
    for path in sorted(paths, key=lambda path: (path == RECORD, path)):
        if not _is_inside(bundle, path):
            raise InputError(f"{bundle / path} is behind a link", hint="remove the link")
        if path == MANIFEST and _was_edited_since(bundle):
            reporter.warning(
                f"{bundle / MANIFEST} was edited after a run was interrupted. The edit is kept, "
                "and that run's options are not: give them again if you still want them."
            )
            continue
        if path not in (MANIFEST, RECORD):
            _make_way(bundle, path, old, reporter)
        (bundle / path).parent.mkdir(parents=True, exist_ok=True)
        make_writable(bundle / path)
        rename(staged / path, bundle / path)
    remove_tree(pending)


def _require_own(folder: Path) -> None:
    """Anyone can commit a folder of this name, or a link, to a bundle that is then cloned."""
    if not os.path.lexists(folder):
        return
    # The first release listed the files to delete in obsolete.json.
    names = {"files", _BEFORE, "obsolete.json"}
    within = (path.relative_to(folder).as_posix() for path in folder.rglob("*"))
    plain = folder.is_dir() and not is_link(folder) and not any(odd_part(folder, p) for p in within)
    if not plain or not names.issuperset(entry.name for entry in folder.iterdir()):
        raise InputError(
            f"{folder} holds links or files that envgen did not put there", hint="move it away"
        )


def _digests(folder: Path) -> Mapping[str, str]:
    try:
        found = record.read_record(folder)
    except record.DamagedRecord:
        return {}
    return found.files if found else {}


def _was_edited_since(bundle: Path) -> bool:
    now, before = bundle / MANIFEST, bundle / PENDING / _BEFORE
    return now.exists() and not (before.exists() and before.read_bytes() == now.read_bytes())


def _make_way(bundle: Path, path: str, digests: Mapping[str, str], reporter: Reporter) -> None:
    """Whatever stands at this path and is not what envgen wrote there is kept beside it."""
    file = bundle / path
    is_as_written = path in digests and file_digest(bundle, path) == digests[path]
    if is_as_written or not os.path.lexists(file):
        return
    rename(file, kept := free_name(file, _KEPT))
    copy = kept.relative_to(bundle).as_posix()
    reporter.warning(f"{file} was edited. That version is kept as {copy}.")


@contextlib.contextmanager
def _disk_errors(bundle: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        state = (
            "The next run will finish writing it."
            if os.path.lexists(bundle / PENDING)
            else "Nothing in it was changed."
        )
        raise ToolError(
            f"cannot write {bundle}: {error.strerror}",
            details=[state],
            hint="check free space and permissions, close its files, and run it again",
        ) from error
