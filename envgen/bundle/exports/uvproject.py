"""A pyproject.toml that a uv project takes in with `uv add ./gpu-env`."""

from __future__ import annotations

import re

from envgen.bundle.contents import Contents
from envgen.bundle.exports.sources import source_keys
from envgen.errors import NoFitError
from envgen.model.lock import PipPackage
from envgen.target.dependency import BUNDLE_PINS, FromPath


def files(contents: Contents) -> dict[str, str]:
    """Every pin is a dependency, since uv reads constraints only from the top project."""
    spec, stack = contents.plan.spec, contents.plan.stack
    if stack.cuda_from == "conda":
        raise NoFitError(
            f"{stack.title} takes its CUDA from conda-forge, which uv cannot install from",
            hint="use --export pixi in place of --export uv",
        )
    packages = [package for package in contents.lock.pip if not _holds_the_bundle(package)]
    sources = {p.name: keys for p in packages if (keys := source_keys(p, spec, "uv"))}
    # A source tree's version may change, and its place says enough.
    pins = {p.name: f"{p.name}=={p.version}" if p.files else p.name for p in packages}
    # uv takes an address with a hash only in a requirement.
    for name in [name for name, keys in sources.items() if "url" in keys]:
        pins[name] = f"{name} @ {sources.pop(name)['url']} "
    markers = spec.runs_on.markers
    text = contents.fill(
        "exports/pyproject.toml",
        name="-".join([BUNDLE_PINS, *re.findall(r"[a-z0-9]+", (spec.label or "").lower())]),
        pins=[f"{contents.hook.name}=={contents.hook.version}", *pins.values()],
        marker=" and ".join(f"{k} == '{markers[k]}'" for k in ("sys_platform", "platform_machine")),
        sources={contents.hook.name: {"path": contents.hook_path}, **sources},
    )
    return {"pyproject.toml": text}


def _holds_the_bundle(package: PipPackage) -> bool:
    """That is the uv project itself, which uv installs anyway."""
    return isinstance(package.source, FromPath) and set(package.source.path.split("/")) == {".."}
