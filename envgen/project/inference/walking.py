"""Find the files of a project that are worth reading."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from envgen.errors import InputError

MAX_SOURCES = 20_000
MAX_ENTRIES = 500_000
NARROW_HINT = "give --from one of its folders, or the script that you run, as in --from train.py"
# A folder that lists more than this, and mostly not code, holds data.
_DATA_ENTRIES = 2000
# So does a folder with many subfolders, of which this many in a row hold no code.
_MANY_FOLDERS, _FOLDERS_SAMPLED = 50, 20
_DEEPEST = 30
_CODE = (".py", ".ipynb", ".r", ".rmd", ".qmd")
_MODELS = (".h5", ".hdf5", ".keras")
_OTHER_PEOPLES = re.compile(
    r"(?i)\..*|__pycache__|__macosx|node_modules|(site|dist)-packages|renv|packrat|.*\.egg-info"
    r"|_?vendor(ed)?|(third|3rd)[-_]?party|extern(als?)?"
)
# Copies that packaging leaves at the top of a project.
_BUILT = ("build", "dist")
# An environment, a bundle, or another repository.
_NOT_OURS = frozenset({"pyvenv.cfg", "conda-meta", "envgen.yml", ".git"})


@dataclass
class Listing:
    """Paths are relative to the project, with forward slashes."""

    code: list[str] = field(default_factory=list)
    # READMEs, Dockerfiles and R's lists of packages.
    descriptions: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    # Whatever an import could mean, read or not: each folder, module and compiled extension.
    names: set[str] = field(default_factory=set)
    entries: int = 0


def is_code(name: str) -> bool:
    return name.lower().endswith(_CODE)


def is_readme(name: str) -> bool:
    return bool(re.fullmatch(r"(?i)(readme|install)(\.(md|markdown|rst|txt))?", name))


def is_dockerfile(name: str) -> bool:
    pattern = r"(?i)(docker|container)file([._-].*)?|.*\.dockerfile"
    return bool(re.fullmatch(pattern, name)) and not is_code(name)


def is_description(name: str) -> bool:
    return name in ("DESCRIPTION", "renv.lock") or is_readme(name) or is_dockerfile(name)


def walk(root: Path) -> Listing:
    listing = Listing()
    try:
        _visit(root, "", listing)
    except OSError as error:
        raise InputError(f"cannot read {root}: {error.strerror}", hint="check the path") from error
    return listing


def _visit(root: Path, prefix: str, listing: Listing) -> None:
    with os.scandir(root / prefix) as found:
        entries = list(islice(found, _DATA_ENTRIES))
        if prefix and len(entries) == _DATA_ENTRIES and _holds_data(root / prefix, entries):
            return
        entries += islice(found, MAX_ENTRIES)
    listing.entries += len(entries)
    if prefix and any(entry.name in _NOT_OURS for entry in entries):
        listing.names.update(
            entry.name.partition(".")[0] for entry in entries if is_code(entry.name)
        )
        return
    folders = []
    for entry in sorted(entries, key=lambda entry: entry.name):
        if entry.is_dir(follow_symlinks=False):
            folders.append(entry.name)
        elif not entry.name.startswith("."):
            _take(entry, prefix, listing)
    _require_within_limits(root, listing)
    listing.names.update(folders)
    if prefix.count("/") < _DEEPEST:
        _visit_folders(root, prefix, folders, listing)


def _visit_folders(root: Path, prefix: str, folders: list[str], listing: Listing) -> None:
    without_code = 0
    for name in folders:
        if _OTHER_PEOPLES.fullmatch(name) or (not prefix and name in _BUILT):
            continue
        if prefix and len(folders) > _MANY_FOLDERS and without_code >= _FOLDERS_SAMPLED:
            return
        before = len(listing.code)
        try:
            _visit(root, f"{prefix}{name}/", listing)
        except OSError:
            continue  # The project's code could not read it either.
        without_code = without_code + 1 if len(listing.code) == before else 0


def _holds_data(folder: Path, entries: list[os.DirEntry[str]]) -> bool:
    is_mostly_code = sum(is_code(entry.name) for entry in entries) > len(entries) / 2
    return not is_mostly_code and not (folder / "__init__.py").exists()


def _take(entry: os.DirEntry[str], prefix: str, listing: Listing) -> None:
    name = entry.name
    lowered = name.lower()
    if lowered.endswith((".py", ".ipynb", ".pyx", ".pyd", ".so")) or entry.is_symlink():
        listing.names.add(name.partition(".")[0])
    # A pipe or a device would never end, and a link may lead nowhere.
    if not (os.path.isfile(entry) if entry.is_symlink() else entry.is_file()):  # noqa: PTH113
        return
    if lowered.endswith(_CODE):
        listing.code.append(prefix + name)
    elif lowered.endswith(_MODELS):
        listing.models.append(prefix + name)
    elif name == "saved_model.pb":
        listing.models.append(prefix.rstrip("/") or ".")
    elif prefix.count("/") < 2 and is_description(name):
        listing.descriptions.append(prefix + name)


def _require_within_limits(root: Path, listing: Listing) -> None:
    if len(listing.code) > MAX_SOURCES:
        raise InputError(
            f"{root} holds more than the limit of {MAX_SOURCES:,} source files", hint=NARROW_HINT
        )
    if listing.entries > MAX_ENTRIES:
        raise InputError(
            f"{root} holds more than the limit of {MAX_ENTRIES:,} files outside its data folders",
            hint=NARROW_HINT,
        )
