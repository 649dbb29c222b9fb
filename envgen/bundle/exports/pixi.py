"""A pixi.toml with both layers."""

from __future__ import annotations

from typing import Any

from envgen.bundle.contents import Contents
from envgen.bundle.exports.sources import source_keys
from envgen.model.lock import PipPackage
from envgen.target.spec import Spec


def files(contents: Contents) -> dict[str, str]:
    """What conda supplies is pinned for pip too, in case pixi does not know the two as one."""
    spec, lock, runtime = contents.plan.spec, contents.lock, contents.plan.stack.runtime
    pip = {package.name: _requirement(package, spec) for package in lock.pip}
    needs = {need.split()[0] for package in lock.conda for need in package.depends}
    machine = {"libc": lock.glibc, "cuda": runtime.cuda if runtime and "__cuda" in needs else None}
    # conda's pip would bring back a setuptools that only the pip layer has. pixi needs no pip.
    left_out = ("pip", "wheel") if needs & pip.keys() - lock.conda_versions.keys() else ()
    text = contents.fill(
        "exports/pixi.toml",
        conda=[package for package in lock.conda if package.name not in left_out],
        pip={contents.hook.name: {"path": contents.hook_path}, **pip},
        machine={name: version for name, version in machine.items() if version},
    )
    return {"pixi.toml": text}


def _requirement(package: PipPackage, spec: Spec) -> str | dict[str, Any]:
    keys, version = source_keys(package, spec, "pixi"), f"=={package.version}"
    if "index" in keys:
        url = next(index.url for index in spec.indexes if index.name == keys["index"])
        return {"version": version, "index": url}
    return keys or version
