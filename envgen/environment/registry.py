"""Where a bundle's environments are.

Each environment holds a receipt, which decides whose it is. The user's data folder holds pointers
to them, so that a bundle can find its own. The bundle holds neither: it is the same on any machine.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from envgen.base import prefix as layout
from envgen.base.folders import data_folder, rename
from envgen.bundle.receipt import RECEIPT, Receipt, read_receipt
from envgen.environment.ownership import Owner, is_owner, is_second_releases_owner, owner_now

# Whatever is at the top of an environment under this name, or a longer one, is unfinished work.
JOURNAL = ".envgen-installing"


class Pointer(NamedTuple):
    prefix: str
    bundle: str
    inode: int
    # These are the receipt's, for while an install is unfinished and there is none.
    target: str | None
    name: str
    chosen: bool
    owner: Owner = MappingProxyType({})


def write_receipt(prefix: Path, receipt: Receipt) -> None:
    _write(prefix / RECEIPT, receipt._asdict())


def is_unfinished(prefix: Path) -> bool:
    return any(prefix.glob(f"{JOURNAL}*"))


def is_there(prefix: Path) -> bool:
    return layout.is_environment(prefix) or is_unfinished(prefix)


def is_moved(prefix: Path) -> bool:
    receipt = read_receipt(prefix)
    return receipt is not None and Path(receipt.prefix).resolve() != prefix


def original_of(prefix: Path) -> Path | None:
    """For a copied environment, the one whose path its programs still hold."""
    receipt = read_receipt(prefix)
    is_copy = receipt and is_moved(prefix) and layout.is_environment(Path(receipt.prefix))
    return Path(receipt.prefix) if receipt and is_copy else None


def other_owner(prefix: Path, bundle: Path) -> Path | None:
    """Where its owner was last seen, if the environment has one that is not this bundle."""
    receipt = read_receipt(prefix)
    if receipt is None:
        return None
    if receipt.owner:
        is_ours = is_owner(bundle, prefix, receipt.owner)
    else:
        inodes = (each.inode for each in pointers() if each[:2] == (receipt.prefix, receipt.bundle))
        is_ours = is_second_releases_owner(bundle, prefix, receipt, next(inodes, -1))
    return None if is_ours else Path(receipt.bundle)


def pointers_of(bundle: Path) -> Iterator[Pointer]:
    """To this bundle's environments, the latest first. Those inside a project go where it goes."""
    bundle, seen = bundle.resolve(), set[Path]()
    for pointer in pointers():
        old, prefix = Path(pointer.bundle), Path(pointer.prefix)
        pairs = ((old, bundle), (old.parent, bundle.parent))
        moved = [new / prefix.relative_to(was) for was, new in pairs if prefix.is_relative_to(was)]
        for place in (prefix, *moved):
            if place not in seen and (own := _if_own(pointer, place, bundle)):
                seen.add(place)
                yield own


def _if_own(pointer: Pointer, prefix: Path, bundle: Path) -> Pointer | None:
    if not is_there(prefix) or other_owner(prefix, bundle):
        return None
    if receipt := read_receipt(prefix):
        if receipt.name:
            pointer = pointer._replace(
                target=receipt.target, name=receipt.name, chosen=receipt.chosen
            )
        return pointer._replace(prefix=str(prefix))
    if str(prefix) != pointer.prefix or not (pointer.chosen or is_unfinished(prefix)):
        return None
    if pointer.owner:
        return pointer if is_owner(bundle, prefix, pointer.owner) else None
    return pointer if pointer.bundle == str(bundle) else None


def remember(prefix: Path, bundle: Path, target: str | None, name: str, *, chosen: bool) -> None:
    """Without a data folder to write in, --prefix is needed each time."""
    bundle, owner = bundle.resolve(), owner_now(bundle, prefix)
    pointer = Pointer(str(prefix), str(bundle), bundle.stat().st_ino, target, name, chosen, owner)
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
        with suppress(OSError, ValueError, TypeError):
            stored = json.loads(file.read_bytes())
            pointer = Pointer(**{key: stored[key] for key in Pointer._fields if key in stored})
            if isinstance(pointer.prefix, str) and isinstance(pointer.bundle, str):
                found.append((file.stat().st_mtime_ns, pointer))
    return [pointer for _, pointer in sorted(found, key=lambda pair: -pair[0])]


def _file_of(pointer: Pointer) -> Path:
    key = hashlib.sha256(os.fsencode(f"{pointer.prefix}\0{pointer.bundle}")).hexdigest()[:32]
    return data_folder("environments") / f"{key}.json"


def _write(file: Path, value: object) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(value, indent=1, default=dict), encoding="ascii")
    rename(draft, file)
