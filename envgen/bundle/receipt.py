"""An environment's own record of the bundle that it was installed from."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from envgen.base.prefix import is_conda
from envgen.bundle.finding import bundle_above, command_for, is_bundle

RECEIPT = "etc/envgen/installed.json"


class Receipt(NamedTuple):
    # Where the environment was built. Many of its files hold this path.
    prefix: str
    # Where its owner was last seen.
    bundle: str
    stamp: str
    # What envgen installed, so that a package that left the lock is told from the user's own.
    pip: list[str]
    conda: list[str]
    allow_cpu: bool = False
    connected: str = ""
    # The second release wrote none of the rest.
    versions: Mapping[str, str] = MappingProxyType({})
    target: str | None = None
    # The bundle's `name`, which the folder's may differ from.
    name: str = ""
    # Whether --prefix gave its place. If not, its name did.
    chosen: bool = False
    # See envgen.environment.ownership.
    owner: Mapping[str, str] = MappingProxyType({})
    passed: bool = True


_KINDS = (str, str, str, list, list, bool, str, Mapping, str | None, str, bool, Mapping, bool)


def read_receipt(prefix: Path) -> Receipt | None:
    try:
        stored = json.loads((prefix / RECEIPT).read_bytes())
        receipt = Receipt(**{key: stored[key] for key in Receipt._fields if key in stored})
    except (OSError, ValueError, TypeError):
        return None
    return receipt if all(map(isinstance, receipt, _KINDS)) else None


def bundle_of(prefix: Path) -> Path:
    """Or the nearest bundle, for an environment that does not say."""
    receipt = read_receipt(prefix)
    return Path(receipt.bundle) if receipt and is_bundle(Path(receipt.bundle)) else bundle_above()


def reinstall_command(prefix: Path) -> str:
    """`install` remembers a --prefix, but neither of these."""
    receipt = read_receipt(prefix)
    options = [] if is_conda(prefix) else ["--venv"]
    if receipt and receipt.allow_cpu:
        options.append("--allow-cpu")
    return command_for("install", bundle_of(prefix), "--force", *options)
