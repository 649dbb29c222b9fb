"""Where an installed pip package came from, in the direct_url.json that installers write."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from envgen.base import installed
from envgen.environment.held import Held
from envgen.model.lock import PipPackage
from envgen.target.dependency import FromGit, FromPath, FromUrl

Origin = Mapping[str, Any]
ORIGIN = "direct_url.json"
# Beside it, for a package from a folder: a digest of the files that it was built from.
_BUILT_FROM = "envgen_built_from"
BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


def folder_of(package: PipPackage, bundle: Path) -> Path | None:
    source = package.source
    if isinstance(source, FromPath) and not source.is_archive:
        return (bundle / source.path).resolve()
    return None


def origin_of(held: Held) -> Origin:
    """Empty for a package from an index."""
    try:
        origin = json.loads((held.record / ORIGIN).read_bytes())
    except (OSError, ValueError):
        return {}
    is_sound = isinstance(origin, dict) and isinstance(origin.get("url"), str)
    is_sound = is_sound and all(isinstance(v, dict) for k, v in origin.items() if "_info" in k)
    return origin if is_sound else {}


def locked_origin(package: PipPackage, bundle: Path) -> Origin:
    source = package.source
    if isinstance(source, FromGit):
        where = {"subdirectory": source.subdirectory} if source.subdirectory else {}
        return {"url": source.url, "vcs_info": {"vcs": "git", "commit_id": package.commit}, **where}
    if isinstance(source, FromPath):
        url = (bundle / source.path).resolve().as_uri()
        if not source.is_archive:
            return {"url": url, "dir_info": {"editable": source.editable}}
    elif isinstance(source, FromUrl):
        url = source.url.partition("#")[0]
    else:
        return {}
    return {"url": url, "archive_info": {"hashes": {"sha256": package.files[0].sha256}}}


def has_locked_origin(held: Held, package: PipPackage, bundle: Path) -> bool:
    """A fork or a namesake may have the locked version's number."""
    origin, locked = origin_of(held), locked_origin(package, bundle)
    if folder := folder_of(package, bundle):
        is_there = (path := local_path(origin)) is not None and path.resolve() == folder
        return is_there and _is_editable(origin) == _is_editable(locked)
    if package.commit:
        return bool(origin.get("vcs_info", {}).get("commit_id") == package.commit)
    if not origin:
        return not package.is_direct
    # conda-lock and pylock.toml install an index's files by their addresses.
    if digest := re.search(r"sha256\W+([0-9a-f]{64})", json.dumps(origin)):
        return any(file.sha256 == digest[1] for file in package.files)
    name = unquote(urlsplit(origin["url"]).path).rpartition("/")[2]
    return any(file.name == name for file in package.files)


def local_path(origin: Origin) -> Path | None:
    address = urlsplit(origin.get("url", ""))
    if address.scheme != "file" or "vcs_info" in origin:
        return None
    host = f"//{address.netloc}" if address.netloc not in ("", "localhost") else ""
    return Path(url2pathname(host + address.path))


def _is_editable(origin: Origin) -> bool:
    return bool(origin.get("dir_info", {}).get("editable"))


def as_dependency(held: Held) -> list[str]:
    """The words with which `envgen add` takes this very package. Empty if its source is unknown."""
    origin = origin_of(held)
    if path := local_path(origin):
        return ["-e", str(path)] if _is_editable(origin) else [str(path)]
    if repository := origin.get("vcs_info"):
        where = f"#subdirectory={origin['subdirectory']}" if origin.get("subdirectory") else ""
        address = f"{repository.get('vcs')}+{origin['url']}@{repository.get('commit_id')}{where}"
        return [f"{held.name} @ {address}"]
    return [f"{held.name} @ {origin['url']}"] if origin else []


def set_origin(held: Held, origin: Origin) -> None:
    """In place of the cache or scratch folder that the installer saw."""
    _set_record_file(held, ORIGIN, json.dumps(origin) if origin else None)
    if "dir_info" in origin:
        _set_record_file(held, _BUILT_FROM, _digest(held))


def is_outdated(held: Held) -> bool:
    """Whether the folder that it was built from has changed since."""
    noted = held.record / _BUILT_FROM
    return noted.is_file() and bool(built_from(held)) and noted.read_text() != _digest(held)


def built_from(held: Held) -> list[Path]:
    """The files and folders that it would be built from now. Editable code needs no building."""
    origin = origin_of(held)
    if "dir_info" not in origin or not (folder := local_path(origin)):
        return []
    modules = () if _is_editable(origin) else installed.module_names(held.name, held.package)
    code = [
        f"{top}{m}{end}" for m in sorted(modules) for top in ("", "src/") for end in ("", ".py")
    ]
    return [folder / name for name in (*BUILD_FILES, *code) if os.path.lexists(folder / name)]


def _digest(held: Held) -> str:
    digest = hashlib.sha256()
    for path in built_from(held):
        for file in sorted(path.rglob("*.py")) if path.is_dir() else [path]:
            if file.is_file():
                digest.update(os.fsencode(file.name) + b"\0" + file.read_bytes())
    return digest.hexdigest()


def _set_record_file(held: Held, name: str, text: str | None) -> None:
    listed, row = held.record / "RECORD", f"{held.record.name}/{name},"
    if not listed.is_file():
        return  # An old pip made an egg of it.
    rows = [each for each in listed.read_text("utf-8").splitlines() if not each.startswith(row)]
    (held.record / name).unlink(missing_ok=True)
    if text is not None:
        (held.record / name).write_text(text, encoding="ascii")
        rows.append(f"{row},")
    listed.write_text("".join(f"{each}\n" for each in rows), encoding="utf-8")
