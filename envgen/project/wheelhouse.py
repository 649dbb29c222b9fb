"""Take packages from the folders that a project gives with --find-links."""

from __future__ import annotations

import contextlib
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from email.parser import BytesHeaderParser
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from envgen.base.textfile import MAX_BYTES
from envgen.catalog.platforms import Platform
from envgen.target import values
from envgen.target.dependency import Dependency, FromIndex, FromPath


def from_folders(
    dependencies: Sequence[Dependency], folders: Sequence[Path], platform: Platform
) -> list[Dependency]:
    """Each package that a folder has becomes that file, and so does what the file needs."""
    files = sorted(_archives(folders, platform), reverse=True)

    def placed(each: Dependency) -> Dependency:
        if each.source == FromIndex():
            for version, _, name, path in files:
                if name == each.name and SpecifierSet(each.specifier).contains(version, True):
                    return replace(each, specifier="", source=FromPath(path.as_posix()))
        return each

    found = [placed(each) for each in dependencies]
    for each in found:
        if files and isinstance(each.source, FromPath) and each.source.path.endswith(".whl"):
            for need in map(placed, _needs(Path(each.source.path), each, platform)):
                if need.is_direct and all(need.name != other.name for other in found):
                    found.append(need)  # The loop then comes to its needs too.
    return found


def _archives(
    folders: Sequence[Path], platform: Platform
) -> Iterator[tuple[Version, bool, str, Path]]:
    """The version, whether it is a wheel, the name and the path."""
    for path in (path for folder in folders for path in folder.glob("*")):
        with contextlib.suppress(ValueError):
            if path.suffix != ".whl":
                name, version = parse_sdist_filename(path.name)
                yield version, False, name, path
            elif _runs_on(path.name.rpartition("-")[2], platform):
                name, version, *_ = parse_wheel_filename(path.name)
                yield version, True, name, path


def _runs_on(tag: str, platform: Platform) -> bool:
    is_ours = tag.endswith((platform.wheel_ending, "universal2.whl")) and platform.os[:3] in tag
    return tag == "any.whl" or (is_ours and "musl" not in tag)


def _needs(wheel: Path, of: Dependency, platform: Platform) -> Iterator[Dependency]:
    """Nothing for a damaged wheel, which locking it will report."""
    with (
        contextlib.suppress(OSError, zipfile.BadZipFile, InvalidRequirement, StopIteration),
        zipfile.ZipFile(wheel) as archive,
        archive.open(next(n for n in archive.namelist() if n.endswith("-info/METADATA"))) as file,
    ):
        headers = BytesHeaderParser().parsebytes(file.read(MAX_BYTES))
        for need in map(Requirement, headers.get_all("Requires-Dist", [])):
            if any(values.may_apply(need, platform, None, extra) for extra in ("", *of.extras)):
                yield Dependency(
                    canonicalize_name(need.name), str(need.specifier), origin=of.origin
                )
