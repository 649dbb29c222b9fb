"""Lock a folder, an archive, an address or a git repository, without running any of its code."""

from __future__ import annotations

import os
import posixpath
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from envgen.base.threads import Memo
from envgen.catalog.platforms import Platform
from envgen.errors import EnvgenError, InputError
from envgen.index import git, remote
from envgen.index.locked import cached_at, locked_file, path_of
from envgen.index.origins import Direct, Origins
from envgen.index.releases import File, PackageIndex
from envgen.model.lock import UNKNOWN_VERSION, PipFile, PipPackage
from envgen.solve.directneeds import Described, describe_archive, describe_folder
from envgen.target.dependency import (
    Dependency,
    FromGit,
    FromIndex,
    FromPath,
    FromUrl,
    parse_dependency,
    relative_to_bundle,
)
from envgen.target.values import may_apply


def _refuse_path(need: Dependency) -> Dependency:
    raise InputError(
        f"a package needs {need.name} from a folder on its author's machine",
        hint=f'say where yours is: envgen add "{need.name} @ PATH"',
    )


@dataclass(frozen=True)
class _Found:
    described: Described
    files: tuple[PipFile, ...] = ()
    commit: str | None = None
    # Turns one of its needs that has a path into one that a bundle can hold.
    relocate: Callable[[Dependency], Dependency] = _refuse_path


def lock_origins(
    asked: Origins,
    bundle: Path,
    refresh: Collection[str],
    platform: Platform,
    projects: PackageIndex,
    memo: Memo,
) -> Origins:
    """A locked commit, or an address's hash, stays unless its package is in `refresh`."""
    direct: dict[str, Direct] = {}
    waiting: list[tuple[Dependency, _Found]] = []

    def lock(dependency: Dependency) -> Dependency:
        same = (p for p in asked.locked if p.source == dependency.source and p.name not in refresh)
        inputs = (Dependency("", source=dependency.source), bundle, next(same, None), platform)
        found = memo.once(inputs, partial(_read, *inputs, projects))
        locked = _direct(dependency, found)
        if direct.setdefault(locked.package.name, locked).package != locked.package:
            raise InputError(
                f"{locked.package.name} is asked for from two places, and one is {dependency}",
                hint="keep one of them under add: in envgen.yml",
            )
        if locked.package.requires:
            waiting.extend((need, found) for need in _own_sources(dependency, found, platform))
        return replace(dependency, name=locked.package.name)

    named = tuple(lock(each) if each.is_direct else each for each in asked.dependencies)
    while waiting:
        need, parent = waiting.pop(0)
        # What the user says of a package's source beats what another package says.
        if need.name in direct or asked.index_serving(need.name):
            continue
        if isinstance(need.source, FromIndex):
            raise InputError(
                f"{parent.described.name} needs {need.name} from the index {need.source.name}",
                hint=f"envgen add --index {need.source.name}=URL {need.name}",
            )
        lock(parent.relocate(need) if isinstance(need.source, FromPath) else need)
    return replace(asked, dependencies=named, direct=tuple(direct[name] for name in sorted(direct)))


def has_changed(package: PipPackage, bundle: Path, platform: Platform) -> bool:
    """Whether a local file, or what a local folder declares, is no longer what was locked."""
    if not isinstance(package.source, FromPath):
        return False
    try:
        found = _read_path(package.source, bundle, platform)
        return _direct(Dependency(package.name, source=package.source), found).package != package
    except EnvgenError:
        return True


def _own_sources(dependency: Dependency, found: _Found, platform: Platform) -> Iterator[Dependency]:
    for extra, need in found.described.own_sources:
        if extra in ("", *dependency.extras) and may_apply(need.requirement, platform, None, extra):
            yield need


def _read(
    dependency: Dependency,
    bundle: Path,
    before: PipPackage | None,
    platform: Platform,
    projects: PackageIndex,
) -> _Found:
    source = dependency.source
    if isinstance(source, FromPath):
        return _read_path(source, bundle, platform)
    if isinstance(source, FromGit):
        commit = (before and before.commit) or git.commit_of(source, projects.network)
        folder = git.checkout(source, commit, projects.network)
        relocate = partial(_in_repository, source, commit, folder)
        return _Found(describe_folder(folder, platform), commit=commit, relocate=relocate)
    assert isinstance(source, FromUrl)
    path = locked_file(before, projects.network, bundle) if before else _download(source, projects)
    return _Found(describe_archive(path, platform), (_file(path, source.url.partition("#")[0]),))


def _read_path(source: FromPath, bundle: Path, platform: Platform) -> _Found:
    def relocate(need: Dependency) -> Dependency:
        return parse_dependency(relative_to_bundle(str(need), bundle))

    path = path_of(source, bundle)
    if not path.exists():
        raise InputError(
            f"{path} does not exist",
            hint="check the path; under add: in envgen.yml, paths start from that file's folder",
        )
    if path.suffix == ".whl" and not File(path.name, "", "", 0).tags:
        raise InputError(
            f"{path.name} is not a wheel's own name, so it cannot be installed",
            hint="give it back the name that it was built with, such as NAME-1.0-py3-none-any.whl",
        )
    if path.is_file():
        return _Found(describe_archive(path, platform), (_file(path, ""),), relocate=relocate)
    return _Found(describe_folder(path, platform), relocate=relocate)


def _download(source: FromUrl, projects: PackageIndex) -> Path:
    url, _, digest = source.url.partition("#sha256=")
    name = Path(unquote(urlsplit(url).path)).name
    with remote.whole(File(name, url, digest, 0), projects.client) as content:
        place = cached_at(PipFile(name, remote.sha256_of(content), 0))
        place.parent.mkdir(exist_ok=True)
        content.seek(0)
        with tempfile.NamedTemporaryFile(dir=place.parent, delete=False) as draft:
            shutil.copyfileobj(content, draft)
    return Path(draft.name).replace(place)


def _file(path: Path, url: str) -> PipFile:
    with path.open("rb") as content:
        return PipFile(path.name, remote.sha256_of(content), path.stat().st_size, url)


def _in_repository(source: FromGit, commit: str, folder: Path, need: Dependency) -> Dependency:
    """A path in a repository is another folder of the same commit."""
    assert isinstance(need.source, FromPath)
    from_the_top = Path(source.subdirectory or "", os.path.relpath(need.source.path, folder))
    inside = posixpath.normpath(from_the_top.as_posix())
    if inside.startswith("..") or need.source.is_archive:
        return _refuse_path(need)
    return replace(need, source=FromGit(source.url, commit, None if inside == "." else inside))


def _direct(dependency: Dependency, found: _Found) -> Direct:
    about, source = found.described, dependency.source
    name = canonicalize_name(about.name or dependency.name)
    if not name:
        raise InputError(
            f"only running its code could tell the name of {dependency}",
            hint='give its name, as in "NAME @ PATH" or "-e NAME @ PATH"',
        )
    if dependency.name not in ("", name):
        raise InputError(
            f"{dependency} holds the package {name}, not {dependency.name}",
            hint=f"write {name} before the @",
        )
    try:
        version = str(Version(about.version))
    except InvalidVersion:
        version = UNKNOWN_VERSION
    if isinstance(source, FromPath) and not source.with_needs:
        about = replace(about, requires=(), python="", needs_unknown=False)
    package = PipPackage(name, version, found.files, source, found.commit, about.requires)
    return Direct(package, about.extras, about.python, about.runs_setup_py, about.needs_unknown)
