"""Where a project's bundle is, and a quick way to tell that its lock has changed."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from envgen.base.wording import quoted
from envgen.errors import EnvgenError

DEFAULT_BUNDLE = "gpu-env"
RECORD = "envgen-lock.json"
# A write that was committed, and whose files are not all in place yet.
PENDING = ".envgen-pending"
# Between them they pin both layers and name the environment.
_PINNING = ("requirements.txt", "environment.yml", "connect.py")
# The other commands take the folder as their argument.
_FOLDER_OPTIONS = {"make": "--out", "add": "--bundle", "remove": "--bundle", "run": "--bundle"}


def bundle_here() -> Path:
    """gpu-env, or this folder when it is itself a bundle."""
    default = Path(DEFAULT_BUNDLE)
    return Path() if is_bundle(Path()) and not default.exists() else default


def bundle_above() -> Path:
    """The same, here or in the nearest folder above that has one."""
    if bundle_here().exists():
        return bundle_here()
    places = (place for up in Path.cwd().parents for place in (up / DEFAULT_BUNDLE, up))
    found = next(filter(is_bundle, places), None)
    return Path(os.path.relpath(found)) if found else Path(DEFAULT_BUNDLE)


def command_for(name: str, bundle: Path, *options: str) -> str:
    """As one would type it here: without the folder, it might act on another bundle."""
    found = bundle_here() if name == "make" else bundle_above()
    is_found = os.path.realpath(bundle) == os.path.realpath(found)
    text = f"./{bundle}" if str(bundle).startswith(("-", "~")) else bundle
    where = () if is_found else (_FOLDER_OPTIONS.get(name, ""), quoted(text))
    return " ".join(filter(None, ("envgen", name, *where, *options)))


def naming(bundle: Path, text: str) -> str:
    """Gives the folder to a command advised by a layer that knows no bundle."""
    return re.sub(r"(?<=`)envgen (update|list)(?=`| --)", lambda m: command_for(m[1], bundle), text)


@contextmanager
def naming_in_hints(bundle: Path) -> Iterator[None]:
    try:
        yield
    except EnvgenError as error:
        error.hint = naming(bundle, error.hint)
        raise


def is_bundle(folder: Path) -> bool:
    return os.path.isfile(folder / "envgen.yml")  # noqa: PTH113 (It may not be ours to read.)


def stamp(folder: Path) -> str:
    """Of one target's generated files. A Windows checkout's line ends do not change it."""
    texts = (path.read_bytes() if (path := folder / name).is_file() else b"" for name in _PINNING)
    return hashlib.sha256(b"\0".join(texts).replace(b"\r", b"")).hexdigest()
