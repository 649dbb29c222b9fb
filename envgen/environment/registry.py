"""Which environment belongs to which bundle.

Each environment holds a receipt, which decides. The user's data folder holds pointers to them, so
that a bundle can find its own. Neither is in the bundle, which is the same on every machine.
"""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from envgen.base import prefix as layout
from envgen.base.folders import data_folder
from envgen.bundle.finding import is_bundle, stamp
from envgen.bundle.receipt import RECEIPT, Receipt, read_receipt

# Whatever is at the top of an environment under this name, or a longer one, is unfinished work.
JOURNAL = ".envgen-installing"


class Pointer(NamedTuple):
    prefix: str
    bundle: str
    # A folder keeps this number when it is moved.
    inode: int
    target: str | None
    name: str
    # Whether --prefix gave its place. If not, its name did.
    chosen: bool


def write_receipt(prefix: Path, receipt: Receipt) -> None:
    _write(prefix / RECEIPT, receipt._asdict())


def other_owner(prefix: Path, bundle: Path) -> Path | None:
    """Another bundle, that still exists, whose environment this is."""
    receipt = read_receipt(prefix)
    if receipt is None or not is_bundle(owner := Path(receipt.bundle)):
        return None
    return None if bundle.exists() and owner.samefile(bundle) else owner


def is_unfinished(prefix: Path) -> bool:
    return any(prefix.glob(f"{JOURNAL}*"))


def remember(prefix: Path, bundle: Path, target: str | None, name: str, *, chosen: bool) -> None:
    """Without a data folder to write in, --prefix is needed each time."""
    bundle = bundle.resolve()
    pointer = Pointer(str(prefix), str(bundle), bundle.stat().st_ino, target, name, chosen)
    with suppress(OSError):
        _write(_file_of(pointer), pointer._asdict())


def forget(prefix: Path) -> None:
    for pointer in pointers():
        if pointer.prefix == str(prefix):
            with suppress(OSError):
                _file_of(pointer).unlink()


def pointers() -> list[Pointer]:
    """The latest first."""
    found = []
    for file in data_folder("environments").glob("*.json"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads(file.read_bytes())
            pointer = Pointer(**{key: stored[key] for key in Pointer._fields})
            if isinstance(pointer.prefix, str) and isinstance(pointer.bundle, str):
                found.append((file.stat().st_mtime_ns, pointer))
    return [pointer for _, pointer in sorted(found, key=lambda pair: -pair[0])]


def pointers_of(bundle: Path) -> list[Pointer]:
    """To the environments that this bundle has, or had before its project was moved."""
    bundle, known = bundle.resolve(), pointers()
    own = [pointer for pointer in known if pointer.bundle == str(bundle)]
    moved = (_after_move(pointer, bundle) for pointer in known if pointer not in own)
    return [
        pointer
        for pointer in (*own, *filter(None, moved))
        if (layout.is_environment(prefix := Path(pointer.prefix)) or is_unfinished(prefix))
        and not other_owner(prefix, bundle)
    ]


def _after_move(pointer: Pointer, bundle: Path) -> Pointer | None:
    old, prefix = Path(pointer.bundle), Path(pointer.prefix)
    if is_bundle(old):
        return None
    if prefix.is_relative_to(old.parent) and not prefix.exists():
        prefix = bundle.parent / prefix.relative_to(old.parent)
    receipt = read_receipt(prefix)
    if receipt is None or receipt.bundle != pointer.bundle:
        return None
    is_same = receipt.stamp == stamp(bundle / (pointer.target or ""))
    is_moved = is_same or (bundle.exists() and pointer.inode == bundle.stat().st_ino)
    return pointer._replace(prefix=str(prefix)) if is_moved else None


def _file_of(pointer: Pointer) -> Path:
    key = hashlib.sha256(os.fsencode(f"{pointer.prefix}\0{pointer.bundle}")).hexdigest()[:32]
    return data_folder("environments") / f"{key}.json"


def _write(file: Path, value: object) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(value, indent=1), encoding="ascii")
    draft.replace(file)
