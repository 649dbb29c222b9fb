"""What a folder or an archive says of itself, read without running any of its code."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement

from envgen.catalog.platforms import Platform
from envgen.errors import InputError
from envgen.index.archives import metadata_in, read_members, without_address
from envgen.project.package import is_package, read_package
from envgen.target.dependency import Dependency, FromIndex, parse_dependency

# The files near the top of an archive from which a package's name and needs may be read.
_TEXTS = r"^(?:\w[\w.+ -]*/){1,3}\w[\w.+ -]*\.(?:py|toml|cfg|txt|in)$"


@dataclass(frozen=True)
class Described:
    # Empty where only running its code could tell.
    name: str
    version: str
    # As a wheel's metadata would have them.
    requires: tuple[str, ...]
    extras: tuple[str, ...]
    python: str
    runs_setup_py: bool
    needs_unknown: bool
    # The needs that name a source of their own, each after the extra that brings it, or "".
    own_sources: tuple[tuple[str, Dependency], ...]


def describe_folder(folder: Path, platform: Platform) -> Described:
    package = read_package(folder, platform)
    needs = [("", need) for need in package.needs]
    needs += [(extra, need) for extra, own in package.extras.items() for need in own]
    if unnamed := next((need for extra, need in needs if not need.name and not extra), None):
        raise InputError(
            f"{folder} needs {unnamed}, and does not give its name", hint="write it as NAME @ ..."
        )
    needs = [(extra, need) for extra, need in needs if need.name]
    return Described(
        name=package.name,
        version=package.version or "",
        requires=tuple(_as_metadata(need, extra) for extra, need in needs),
        extras=tuple(package.extras),
        python=package.python,
        runs_setup_py=package.runs_setup_py,
        needs_unknown=package.needs_unknown,
        own_sources=tuple(each for each in needs if each[1].source != FromIndex()),
    )


def describe_archive(path: Path, platform: Platform) -> Described:
    with path.open("rb") as content:
        metadata = metadata_in(path.name, content)
    if metadata is None:
        return _describe_snapshot(path, platform)
    addressed = [parse_dependency(text) for text in metadata.requires if Requirement(text).url]
    return Described(
        name=metadata.name,
        version=metadata.version,
        requires=tuple(map(without_address, metadata.requires)),
        extras=metadata.extras,
        python=metadata.requires_python,
        runs_setup_py=metadata.has_setup_py,
        needs_unknown=metadata.needs_unknown,
        own_sources=tuple((extra, need) for need in addressed for extra in ("", *metadata.extras)),
    )


def _describe_snapshot(path: Path, platform: Platform) -> Described:
    """A repository's web site offers archives that hold only the project's own files."""
    with path.open("rb") as content:
        texts = {} if path.suffix == ".whl" else read_members(path.name, content, _TEXTS)
    with tempfile.TemporaryDirectory(prefix="envgen-") as name:
        for member, text in texts.items():
            file = Path(name, member.partition("/")[2])
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
        if is_package(Path(name)):
            return describe_folder(Path(name), platform)
    raise InputError(f"{path.name} is damaged, or is not a Python package", hint="get it again")


def _as_metadata(need: Dependency, extra: str) -> str:
    conditions = [f"({need.marker})"] if need.marker else []
    if extra:
        conditions.append(f'extra == "{extra}"')
    return str(replace(need, marker=" and ".join(conditions)).requirement)
