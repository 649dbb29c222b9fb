"""An environment's own record of the bundle that it was installed from."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

from envgen.base.prefix import is_conda
from envgen.bundle.finding import bundle_above, command_for, is_bundle

RECEIPT = "etc/envgen/installed.json"


class Receipt(NamedTuple):
    prefix: str
    bundle: str
    # What was installed. With the names, a package that left the lock is told from the user's own.
    stamp: str
    pip: list[str]
    conda: list[str]
    allow_cpu: bool = False
    connected: str = ""


def read_receipt(prefix: Path) -> Receipt | None:
    try:
        stored = json.loads((prefix / RECEIPT).read_bytes())
        receipt = Receipt(**{key: stored[key] for key in Receipt._fields})
    except (OSError, ValueError, KeyError, TypeError):
        return None
    kinds = (str, str, str, list, list, bool, str)
    return receipt if all(map(isinstance, receipt, kinds)) else None


def bundle_of(prefix: Path) -> Path:
    """Or the nearest bundle, for an environment that does not say."""
    receipt = read_receipt(prefix)
    return Path(receipt.bundle) if receipt and is_bundle(Path(receipt.bundle)) else bundle_above()


def reinstall_command(prefix: Path) -> str:
    """`install` remembers a --prefix, but neither of these."""
    receipt = read_receipt(prefix)
    options = (
        "--venv" * (not is_conda(prefix)),
        "--allow-cpu" * bool(receipt and receipt.allow_cpu),
    )
    return command_for("install", bundle_of(prefix), "--force", *options)
