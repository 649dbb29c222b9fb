"""A pack: one zip file, not compressed, with a bundle and every package of one of its targets.

It may come from anywhere, so all of it is checked before any of it is written.
"""

from __future__ import annotations

import errno
import hashlib
import json
import shutil
import stat
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import IO, NotRequired, TypedDict

from envgen.base.shapes import conform
from envgen.bundle import record as records
from envgen.bundle.finding import RECORD
from envgen.bundle.record import LockedTarget, Record, parse_record
from envgen.errors import EnvgenError, InputError, excerpt
from envgen.model.lock import CondaPackage, PipPackage
from envgen.target.dependency import FromIndex, FromPath
from envgen.target.manifest import FILE_NAME as MANIFEST

INDEX = "envgen-pack.json"
# The second adds `built`, and is written only with it.
_FORMATS = (1, 2)
_BUILT = "built/"
_BUNDLE = "bundle/"
_CHUNK = 2**20


class _Built(TypedDict):
    file: str
    sha256: str
    size: int


class _Index(TypedDict):
    format: int
    target: str | None
    # The SHA-256 of each of the bundle's files. The record has those of the packages.
    files: dict[str, str]
    # The wheels that were built for it, by their packages' names.
    built: NotRequired[dict[str, _Built]]


@dataclass(frozen=True)
class Member:
    """A package's file."""

    package: str
    path: str
    algorithm: str
    digest: str
    size: int

    def matches(self, content: IO[bytes]) -> bool:
        found = hashlib.new(self.algorithm)
        while chunk := content.read(_CHUNK):
            found.update(chunk)
        return found.hexdigest() == self.digest


@dataclass(frozen=True)
class Pack:
    file: Path
    target: LockedTarget
    # The bundle, envgen.yml included.
    files: Mapping[str, bytes]
    members: tuple[Member, ...]


def is_built(package: PipPackage) -> bool:
    """Whether a pack holds a wheel that was built for it, in place of a locked file."""
    is_wheel = bool(package.files) and package.files[0].name.endswith(".whl")
    return package.source != FromIndex() and not is_wheel


def is_editable(package: PipPackage) -> bool:
    return isinstance(package.source, FromPath) and package.source.editable


def conda_member(package: CondaPackage) -> Member:
    """They are laid out as a channel."""
    algorithm, digest = ("sha256", package.sha256) if package.sha256 else ("md5", package.md5)
    path = f"conda/{package.subdir}/{package.file}"
    return Member(package.name, path, algorithm, digest, package.size)


def pip_member(package: PipPackage) -> Member:
    file = package.files[0]
    return Member(package.name, f"pip/{file.name}", "sha256", file.sha256, file.size)


def built_member(package: PipPackage, wheel: Path) -> Member:
    with wheel.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    return Member(package.name, _BUILT + wheel.name, "sha256", digest, wheel.stat().st_size)


def locked_members(target: LockedTarget) -> list[Member]:
    pip = (package for package in target.lock.pip if not is_built(package))
    return [*map(conda_member, target.lock.conda), *map(pip_member, pip)]


def write_pack(
    opened: IO[bytes],
    label: str | None,
    files: Mapping[str, bytes],
    packages: Mapping[Member, Path],
) -> None:
    digests = {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}
    index = _Index(format=1, target=label, files=digests)
    built = {
        each.package: _Built(
            file=each.path.removeprefix(_BUILT), sha256=each.digest, size=each.size
        )
        for each in packages
        if each.path.startswith(_BUILT)
    }
    if built:
        index.update({"format": 2, "built": built})
    with zipfile.ZipFile(opened, "w") as archive:
        archive.writestr(_entry(INDEX), json.dumps(index, indent=1))
        for path, content in files.items():
            archive.writestr(_entry(_BUNDLE + path), content)
        for member, file in packages.items():
            with (
                file.open("rb") as source,
                archive.open(_entry(member.path), "w", force_zip64=True) as copy,
            ):
                shutil.copyfileobj(source, copy, _CHUNK)


def _entry(path: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(path)
    entry.create_system, entry.external_attr = 3, 0o100644 << 16
    return entry


def is_pack(file: Path) -> bool:
    with file.open("rb") as opened:
        return INDEX.encode() in opened.read(100)


def read_pack(file: Path) -> Pack:
    with _opened(file) as archive:
        entries = archive.infolist()
        for entry in entries:
            _require_plain(entry)
        names = {entry.filename for entry in entries}
        if len({name.lower() for name in names}) < len(entries):
            raise ValueError("two of its files have one name")
        if INDEX not in names:
            raise InputError(
                f"{file} is not a pack", hint="give a bundle's folder, or a file from `envgen pack`"
            )
        stored = json.loads(_small(archive, INDEX))
        if stored["format"] not in _FORMATS:
            raise InputError(f"{file} is a pack of a later envgen", hint="upgrade envgen")
        index = conform(stored, _Index)
        files = {path: _small(archive, _BUNDLE + path) for path in index["files"]}
        record = parse_record(files[RECORD].decode("utf-8-sig"), file)
        _require_whole(files, index["files"], record)
        if (target := record.target(index["target"])) is None:
            raise ValueError("its bundle lacks its target")
        members = (*locked_members(target), *_built_members(index, target))
        _require_only(archive, {INDEX, *(_BUNDLE + path for path in files)}, members)
    return Pack(file, target, files, members)


def _built_members(index: _Index, target: LockedTarget) -> Iterator[Member]:
    """An editable package may lack its wheel, and is then installed from its folder."""
    built = index.get("built", {})
    for package in filter(is_built, target.lock.pip):
        if wheel := built.get(package.name):
            path = _BUILT + wheel["file"]
            yield Member(package.name, path, "sha256", wheel["sha256"], wheel["size"])
        elif not is_editable(package):
            raise ValueError(f"{package.name} is missing")


def _require_only(archive: zipfile.ZipFile, others: set[str], members: Sequence[Member]) -> None:
    names = set(archive.namelist())
    if odd := sorted(names ^ {*others, *(member.path for member in members)}):
        raise ValueError(f"{odd[0]} {'does not belong in it' if odd[0] in names else 'is missing'}")
    for member in members:
        with archive.open(member.path) as content:
            if not member.matches(content):
                raise ValueError(f"{member.path} is not the file that was locked")


def unpack_packages(pack: Pack, folder: Path) -> None:
    """The installers check each hash again, in case the file has changed since it was read."""
    with _opened(pack.file) as archive:
        for member in pack.members:
            (folder / member.path).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member.path) as source, (folder / member.path).open("wb") as copy:
                shutil.copyfileobj(source, copy, _CHUNK)


def _require_plain(entry: zipfile.ZipInfo) -> None:
    name = entry.orig_filename
    parts = name.split("/")
    is_odd = any(not part.strip(".") or PureWindowsPath(part).is_reserved() for part in parts)
    if is_odd or any(sign in name for sign in "\\:\0"):
        raise ValueError(f"the path {name!r} leads outside it")
    if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG):
        raise ValueError(f"{name} is a link, or another special file")


def _small(archive: zipfile.ZipFile, path: str) -> bytes:
    if archive.getinfo(path).file_size > records.MAX_BYTES:
        raise ValueError(f"{path} is far too large")
    return archive.read(path)


def _require_whole(files: Mapping[str, bytes], digests: Mapping[str, str], record: Record) -> None:
    if set(files) != {*record.files, RECORD, MANIFEST} or record.is_intact is False:
        raise ValueError("its bundle is not the one that was locked")
    for path, content in files.items():
        is_prose = Path(path).name in records.ONLY_READ
        is_edited = path in record.files and records.digest(path, content) != record.files[path]
        if hashlib.sha256(content).hexdigest() != digests[path] or (is_edited and not is_prose):
            raise ValueError(f"{path} was changed")


@contextmanager
def _opened(file: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except records.DamagedRecord as error:
        raise _damaged(file, "its record cannot be read") from error
    except (EnvgenError, MemoryError):
        raise
    except OSError as error:
        if error.errno != errno.EINVAL:  # That is a seek to where a damaged entry points.
            raise
        raise _damaged(file, "its table of contents is wrong") from error
    # zipfile and its decompressors have many ways to fail.
    except Exception as error:
        raise _damaged(file, excerpt(str(error), 160)) from error


def _damaged(file: Path, cause: str) -> InputError:
    return InputError(
        f"{file} is not a pack, or is a damaged one: {cause}",
        hint="copy it again, or make it again with `envgen pack`",
    )
