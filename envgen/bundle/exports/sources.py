"""A package's source, in the keys that uv and pixi share."""

from __future__ import annotations

from typing import Any

from envgen.bundle.requirements import path_from_target
from envgen.errors import NoFitError
from envgen.model.lock import PipPackage
from envgen.target.dependency import FromGit, FromIndex, FromPath
from envgen.target.spec import Spec


def source_keys(package: PipPackage, spec: Spec, export: str) -> dict[str, Any]:
    """Empty for a package of the usual index. `index` is a name under `indexes:`."""
    match package.source:
        case FromGit(url, _, subdirectory):
            keys = {"git": url, "rev": package.commit}
            return {**keys, "subdirectory": subdirectory} if subdirectory else keys
        case FromPath() as source:
            path = {"path": path_from_target(source, spec)}
            return {**path, "editable": True} if source.editable else path
        case FromIndex(str(name)):
            return {"index": name}
    if package.is_from_usual_index:
        return {}
    if url := package.files[0].url:
        return {"url": f"{url}#sha256={package.files[0].sha256}"}
    # These files hold no hashes, so a name and a version could be met by a public namesake.
    raise NoFitError(
        f"--export {export} cannot say where {package.name} comes from",
        details=["It came from an index or a folder in your own settings, and not in envgen.yml."],
        hint=f"name its index with --add {package.name} --index NAME=URL, or add its wheel by path",
    )
