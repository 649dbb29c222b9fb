"""The file of a locked pip package, on this machine and with its hash checked."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import IO

from envgen.base.folders import cache_folder
from envgen.base.network import Network
from envgen.errors import NETWORK_HINT, InputError, ToolError
from envgen.index.client import Client
from envgen.index.downloads import PATIENCE, Download, download
from envgen.index.files import File
from envgen.index.origins import Origins
from envgen.index.releases import PackageIndex, out_of_reach
from envgen.index.remote import sha256_of
from envgen.model.lock import PipFile, PipPackage
from envgen.target.dependency import FromIndex, FromPath, FromUrl
from envgen.target.options import Index


def path_of(source: FromPath, bundle: Path) -> Path:
    """As written: the bundle need not exist yet, and a link on the way is not followed."""
    return Path(os.path.normpath(bundle.absolute() / source.path))


def cached_at(file: PipFile) -> Path:
    return cache_folder("downloads") / file.sha256[:32] / file.name


def locked_file(
    package: PipPackage,
    network: Network,
    bundle: Path,
    is_stopped: Callable[[], bool] = lambda: False,
) -> Path:
    """The first of its files, which is the most widely usable."""
    file, source = package.files[0], package.source

    def matches(content: IO[bytes]) -> bool:
        return sha256_of(content) == file.sha256

    if isinstance(source, FromPath):
        return _at_its_path(package.name, path_of(source, bundle), matches)
    projects = PackageIndex(network, _origins_of(package))
    job = Download(cached_at(file), lambda: _address(package, projects), matches, is_conda=False)
    named = [(index.name, index.url) for index in projects.origins.indexes]
    download(job, network, is_stopped, Client(network, named, patience=PATIENCE))
    return job.place


def requires_of(package: PipPackage, projects: PackageIndex) -> tuple[str, ...] | None:
    """Its Requires-Dist lines, from the cache if they are there. None if it does not say."""
    if package.is_direct:
        return package.requires
    own = package.files[0]
    file = File(own.name, "", own.sha256, own.size)
    if not projects.has_metadata(file):
        if not package.is_from_usual_index:
            projects = projects.within(_origins_of(package))
        file = replace(file, url=_address(package, projects))
    metadata = projects.metadata(file)
    return metadata.requires if metadata else None


def _at_its_path(name: str, path: Path, matches: Callable[[IO[bytes]], bool]) -> Path:
    if not path.is_file():
        raise InputError(
            f"{name} comes from {path}, which does not exist",
            hint="get that file from whoever made the bundle",
        )
    with path.open("rb") as content:
        if not matches(content):
            raise InputError(
                f"{path} is not the file that was locked for {name}",
                hint="put the locked one back, or lock this one with `envgen make`",
            )
    return path


def _origins_of(package: PipPackage) -> Origins:
    name = package.source.name if isinstance(package.source, FromIndex) else None
    indexes = (Index(name, package.index, (package.name,)),) if name and package.index else ()
    return Origins(indexes=indexes, locked=(package,))


def _address(package: PipPackage, projects: PackageIndex) -> str:
    """The user's own folders and mirrors come before the address that it was locked with."""
    file, source = package.files[0], package.source
    if isinstance(source, FromUrl):
        return source.url
    copies = (Path(folder, file.name) for folder in projects.network.find_links)
    for copy in (each for each in copies if each.is_file()):
        with copy.open("rb") as content:
            if sha256_of(content) == file.sha256:
                return copy.as_uri()
    try:
        listed = projects.file_of(package)
    except ToolError:
        if package.index or not file.url:
            raise
        listed = None
    if listed or (file.url and not package.index):
        return listed.url if listed else file.url
    if package.index:
        raise out_of_reach(package.name, package.index, None, None)
    raise ToolError(f"no package index has {file.name}", hint=NETWORK_HINT)
