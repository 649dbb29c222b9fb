"""Carry the packages that the user installed by hand into a rebuilt environment.

Nothing says which index they came from, so their own files are carried, and never a namesake's.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from envgen.base import prefix as layout
from envgen.base.folders import any_length
from envgen.base.sharing import unshare
from envgen.base.wording import listing
from envgen.bundle.finding import command_for
from envgen.bundle.receipt import read_receipt
from envgen.environment.difference import Difference, python_in, spelled
from envgen.environment.drift import how_to_add
from envgen.environment.held import Held
from envgen.environment.origin import ORIGIN, Origin, local_path, origin_of, set_origin
from envgen.environment.pipinstall import Pip
from envgen.environment.place import Place
from envgen.environment.wheels import write_wheel
from envgen.errors import InputError

# The installer writes these anew.
_INSTALLERS_OWN = ("RECORD", "INSTALLER", "REQUESTED", "uv_cache.json", ORIGIN)
_PYTHON_LINE = re.compile(rb"#!(/bin/sh\n'''exec' .*\n' '''|.*python.*)\n")


@dataclass(frozen=True)
class Carried:
    name: str
    wheel: Path
    origin: Origin


def require_portable(found: Difference, bundle: Path, place: Place) -> None:
    stuck = [each for each in found.by_hand if not _tag_of(each, place)]
    # An old pip leaves only this of an editable package.
    links = [f.stem for site in layout.site_packages(place.prefix) for f in site.glob("*.egg-link")]
    if stuck or links:
        names = listing([*(spelled(each.key) for each in stuck), *links])
        keep = f"{how_to_add(stuck[0], bundle)}, if you add --no-sync; or " if stuck else ""
        raise InputError(
            f"{place.prefix} must be rebuilt, which would lose {names}, so nothing was changed",
            details=[
                f"The environment {found.rebuild}.",
                "What was installed by hand cannot be carried over if it is tied to the old one.",
            ],
            hint=f"{keep}rebuild without them: `{command_for('sync', bundle, '--exact')}`",
        )


def packed_up(found: Difference, place: Place, scratch: Path) -> list[Carried]:
    carried = []
    locked = {path for each in found.overwritten for path in each.sizes}
    for each in found.by_hand:
        stem = f"{each.name.replace('-', '_')}-{Version(each.version)}"
        origin, moves = _following_the_project(origin_of(each), place.prefix)
        files, programs = _files_of(each, stem, place.prefix, locked, moves)
        wheel = write_wheel(scratch, stem, _tag_of(each, place) or "", files, programs)
        carried.append(Carried(each.name, wheel, origin))
    return carried


def put_in(pip: Pip, carried: Sequence[Carried]) -> None:
    if not carried:
        return
    pip.install_files([each.wheel for each in carried], [each.name for each in carried])
    for each in carried:
        if held := pip.held(each.name):
            set_origin(held, each.origin)
    for folder in layout.site_packages(pip.prefix):
        unshare(folder)


def _tag_of(held: Held, place: Place) -> str | None:
    """Its wheel's tag, if its files will work in the new environment."""
    if held.in_conda or not held.sizes or not (held.record / "WHEEL").is_file():
        return None
    python = place.target.summary.python
    tags = re.findall(r"(?m)^Tag: *(\S+)", (held.record / "WHEEL").read_text("utf-8", "replace"))
    try:
        Version(held.version)
        limit = (PathDistribution(held.record).metadata.get_all("Requires-Python") or [""])[0]
        is_allowed = f"{python}.99" in SpecifierSet(limit)
    except (InvalidVersion, InvalidSpecifier):
        return None
    is_for_any_python = is_allowed and any(re.match(r"[\w.]*py3[\w.]*-none-", tag) for tag in tags)
    # The files came from this very machine, so the tag need not say more.
    return "py3-none-any" if is_for_any_python or python_in(place.prefix) == python else None


def _following_the_project(origin: Origin, prefix: Path) -> tuple[Origin, dict[bytes, bytes]]:
    """An editable package's folder may have moved with the environment. Also gives both paths."""
    receipt, old = read_receipt(prefix), local_path(origin)
    if not receipt or not old or not origin.get("dir_info", {}).get("editable"):
        return origin, {}
    for was, now in zip(Path(receipt.prefix).parents, prefix.parents, strict=False):
        if old.is_relative_to(was) and (new := now / old.relative_to(was)).is_dir():
            moves = {os.fsencode(old): os.fsencode(new)}
            moves[repr(str(old))[1:-1].encode()] = repr(str(new))[1:-1].encode()
            return {**origin, "url": new.as_uri()}, moves
    return origin, {}


def _files_of(
    held: Held, stem: str, prefix: Path, locked: Collection[str], moves: dict[bytes, bytes]
) -> tuple[dict[str, bytes], frozenset[str]]:
    """By their paths in a wheel, and those of them that are programs."""
    generated = {point.name for point in PathDistribution(held.record).entry_points}
    files, programs = {}, set()
    for file in (Path(path) for path in held.sizes if path not in locked):
        path = _path_in_wheel(file, held, stem, prefix)
        is_script = path is not None and path.startswith(f"{stem}.data/scripts/")
        if not path or file.suffix == ".pyc" or not any_length(file).is_file():
            continue
        if is_script and file.name.removesuffix(".exe") in generated:
            continue
        content = any_length(file).read_bytes()
        if is_script and (first := _PYTHON_LINE.match(content)):
            content = b"#!python\n" + content[first.end() :]
        if moves and file.suffix in (".pth", ".py"):
            content = re.sub(b"|".join(map(re.escape, moves)), lambda old: moves[old[0]], content)
        files[path] = content
        if os.name != "nt" and os.access(file, os.X_OK):
            programs.add(path)
    return files, frozenset(programs)


def _path_in_wheel(file: Path, held: Held, stem: str, prefix: Path) -> str | None:
    if file.parent == held.record and file.name in _INSTALLERS_OWN:
        return None
    homes = {
        held.record: f"{stem}.dist-info/",
        Path(held.package.folder): "",
        prefix / ("Scripts" if os.name == "nt" else "bin"): f"{stem}.data/scripts/",
        prefix: f"{stem}.data/data/",
    }
    for home, start in homes.items():
        if file.is_relative_to(home):
            return start + file.relative_to(home).as_posix()
    return None
