"""From the paths given to --from to all that their files say."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from envgen.errors import InputError
from envgen.project import package
from envgen.project.facts import (
    Fact,
    LeftOut,
    Locks,
    NamesPackage,
    Needs,
    NeedsUnknown,
    Offers,
    OptionalList,
    Origin,
    Takes,
)
from envgen.project.file import Reading, absolute, bounded, is_file, is_folder
from envgen.project.folder import Listing, listings, lock_beside, lone_lock
from envgen.project.readers import facts_in, installed
from envgen.target.dependency import Dependency, FromPath
from envgen.target.manifest import FILE_NAME


def read_paths(paths: Sequence[Path], reading: Reading, *, on_gpu: bool) -> list[Fact]:
    """In the order of their precedence. A folder may have no list, but a file must be one."""
    facts: list[Fact] = []
    for path in paths:
        own = _of_folder(path, reading, on_gpu) if is_folder(path) else _of_file(path, reading)
        facts = bounded([*facts, *_with_folders(own, path if is_folder(path) else Path(), reading)])
    return facts


def _of_folder(folder: Path, reading: Reading, on_gpu: bool) -> list[Fact]:
    lists = listings(folder, reading.platform, on_gpu=on_gpu)
    if not lists and installed.applies(folder):
        return bounded(installed.read(folder))
    facts = bounded(fact for each in lists for fact in _of_listing(each, reading))
    locks = [lock_beside(each.path) for each in lists if not each.only_with]
    return _with_locks(facts, filter(None, locks if any(locks) else [lone_lock(folder)]), reading)


def _of_file(path: Path, reading: Reading) -> list[Fact]:
    # A package's three files say one thing between them.
    is_of_package = path.name in package.FILES and is_file(path)
    if is_of_package:
        reading.is_new(absolute(path.parent), "package")
    facts = bounded(
        package.package_facts_in(path.parent, reading)
        if is_of_package
        else facts_in(reading.open(path))
    )
    facts = _with_locks(facts, filter(None, [lock_beside(path)]), reading)
    if any(isinstance(f, Needs) or (isinstance(f, LeftOut) and f.is_loss) for f in facts):
        return facts
    if unknown := next((fact for fact in facts if isinstance(fact, NeedsUnknown)), None):
        raise InputError(
            f"{unknown.origin}: {unknown.why}",
            hint="give --from its folder, and --add for each package that it needs",
        )
    raise InputError(f"{path} lists no packages", hint="check that it was saved whole")


def _of_listing(listing: Listing, reading: Reading) -> Iterator[Fact]:
    path, only_with = listing.path, listing.only_with
    if path.name in package.FILES:
        reading.is_new(absolute(path.parent), "package")
    if not reading.is_new(path, ("-r", None)):
        return
    if not only_with:
        yield from facts_in(reading.open(path))
        return
    yield Offers(Origin(path), path.name, only_with=only_with)
    # A fault in a list that is not taken stops nothing, and what it includes is its own.
    apart = Reading(reading.platform)
    try:
        facts = bounded(facts_in(apart.open(path)))
    except InputError as error:
        facts = [LeftOut(Origin(path), path.name, error.message)]
    yield from (
        replace(f, only_with=only_with) for f in facts if f.origin.file not in reading.files
    )


def _with_locks(facts: list[Fact], locks: Iterable[Path], reading: Reading) -> list[Fact]:
    """A lock supplies the versions of what is listed. Where nothing is, it is the list."""
    facts = [*facts, *bounded(f for p in dict.fromkeys(locks) for f in facts_in(reading.open(p)))]
    if any(isinstance(fact, Needs) and not fact.only_with for fact in facts):
        return [replace(f, only_with=None) if isinstance(f, Locks) else f for f in facts]
    return [
        Needs(f.origin, f.text, f.dependency, f.build, only_with=f.only_with)
        if isinstance(f, Locks) and f.is_listed
        else f
        for f in facts
    ]


def _with_folders(facts: list[Fact], root: Path, reading: Reading) -> list[Fact]:
    """With the project's own package, and without a folder's namesake from an index."""
    facts = [each for fact in facts for each in _checked(fact, root, reading)]
    named = [fact for fact in facts if isinstance(fact, NamesPackage)]
    for folder in dict.fromkeys(absolute(each.origin.file.parent) for each in named):
        own = [each for each in named if absolute(each.origin.file.parent) == folder]
        if any(each.installs for each in own) and _has_code(folder, own[0].text):
            source = FromPath(folder.as_posix(), editable=True, with_needs=False)
            facts.append(Needs(own[0].origin, "-e .", Dependency("", source=source)))
    local = {
        _name_of(Path(fact.dependency.source.path), reading)
        for fact in facts
        if isinstance(fact, Needs)
        and isinstance(fact.dependency.source, FromPath)
        and fact.dependency.source.with_needs
        and not fact.only_with
    }
    local |= {fact.package for fact in facts if isinstance(fact, LeftOut) and not fact.only_with}
    return [
        fact
        for fact in facts
        if not isinstance(fact, Needs | Locks)
        or fact.dependency.is_direct
        or fact.dependency.name not in local
    ]


def _checked(fact: Fact, root: Path, reading: Reading) -> Iterator[Fact]:
    if not isinstance(fact, Needs | Locks) or not isinstance(
        at := fact.dependency.source, FromPath
    ):
        yield fact
        return
    # pip starts a path from where it is run, and other tools from the file.
    written_in = absolute(fact.origin.file.parent)
    places = [Path(at.path)]
    if places[0].is_absolute() and places[0].drive == written_in.drive:
        places.append(absolute(root / os.path.relpath(at.path, written_in)))
    place = next(filter(is_file if at.is_archive else package.is_package, places), None)
    if place is None:
        is_empty = any(written_in.is_relative_to(each) for each in places)
        why = (
            "that folder is not a package" if is_folder(places[0]) else "it is not on this machine"
        )
        name = fact.dependency.name
        yield LeftOut(fact.origin, fact.text, why, not is_empty, name, only_with=fact.only_with)
        return
    # `uv add ./gpu-env` lists a bundle, which holds only what envgen chose.
    if is_file(place / FILE_NAME) and not written_in.is_relative_to(place):
        return
    dependency = replace(fact.dependency, source=replace(at, path=place.as_posix()))
    if at.is_archive or not written_in.is_relative_to(place) or isinstance(fact, Locks):
        yield replace(fact, dependency=dependency)
        return
    # The project's own package. Its needs are merged with the lists', so they may be loosened.
    if reading.is_new(place, "package"):
        for each in bounded(package.package_facts_in(Path(os.path.relpath(place)), reading)):
            yield from _checked(each, root, reading)
    for extra in dependency.extras:
        yield Takes(fact.origin, fact.text, OptionalList("extra", extra), only_with=fact.only_with)
    source = FromPath(place.as_posix(), editable=True, with_needs=False)
    yield replace(fact, dependency=Dependency("", source=source))


def _has_code(folder: Path, name: str) -> bool:
    """Many a project has a build tool's tables, and nothing to import."""
    module = canonicalize_name(name).replace("-", "_")
    try:
        names = {path.name.lower() for path in folder.iterdir()}
    except OSError:
        return False
    if not package.is_package(folder):
        return False
    if {module, f"{module}.py", "src"} & names:
        return True
    if "setup.py" in names and any(each.endswith(".py") for each in names - {"setup.py"}):
        return True
    found = (path for like in ("*/__init__.py", "*/*/__init__.py") for path in folder.glob(like))
    return any(not path.relative_to(folder).parts[0].startswith(("test", ".")) for path in found)


def _name_of(path: Path, reading: Reading) -> str:
    return package.read_package(path, reading.platform).name if package.is_package(path) else ""
