"""The pip layer as pylock.toml (PEP 751)."""

from __future__ import annotations

from typing import Any

from envgen.bundle.contents import Contents
from envgen.bundle.requirements import path_from_target
from envgen.model.lock import PipFile, PipPackage
from envgen.target.dependency import FromGit, FromPath, FromUrl
from envgen.target.spec import Spec


def files(contents: Contents) -> dict[str, str]:
    hook, wheel = contents.hook, contents.hook.files[0]
    place = {"name": wheel.name, "path": contents.hook_path, **_hashes(wheel)}
    entries = [(hook, [("wheels", place)])]
    entries += [(package, _tables(package, contents.plan.spec)) for package in contents.lock.pip]
    held = [(package, tables) for package, tables in entries if tables]
    return {"pylock.toml": contents.fill("exports/pylock.toml", entries=held)}


def _tables(package: PipPackage, spec: Spec) -> list[tuple[str, dict[str, Any]]]:
    """Each is a kind of source, and its keys. A package whose address is withheld has none."""
    match package.source:
        case FromGit(url, _, subdirectory):
            keys = {"type": "git", "url": url, "commit-id": package.commit}
            return [("vcs", {**keys, "subdirectory": subdirectory} if subdirectory else keys)]
        case FromPath() as source if not package.files:
            path = path_from_target(source, spec)
            return [("directory", {"path": path, "editable": source.editable})]
        case FromPath() as source:
            path = path_from_target(source, spec)
            return [("archive", {"path": path, **_hashes(package.files[0])})]
        case FromUrl():
            return [("archive", {"url": package.files[0].url, **_hashes(package.files[0])})]
    return [
        (
            "wheels" if file.name.endswith(".whl") else "sdist",
            {"name": file.name, "url": file.url, **_hashes(file)},
        )
        for file in package.files
        if file.url
    ]


def _hashes(file: PipFile) -> dict[str, Any]:
    return {"hashes": {"sha256": file.sha256}}
