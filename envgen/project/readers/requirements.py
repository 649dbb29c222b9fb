"""pip's requirements files, and what `pip freeze` and `pip list` print."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from envgen.catalog.packages import package_facts
from envgen.errors import InputError, excerpt
from envgen.project import ranges
from envgen.project.facts import (
    Fact,
    HasFolder,
    LeftOut,
    Limits,
    Needs,
    Offers,
    OptionalList,
    Origin,
    Reworded,
)
from envgen.project.file import ProjectFile, absolute, is_file, is_folder, located
from envgen.project.readers import sources
from envgen.target import values
from envgen.target.dependency import ARCHIVES, FromPath, parse_dependency

_SUFFIXES = ("", ".txt", ".text", ".in", ".pip", ".list", ".req", ".freeze", ".out", ".log")
# Files of other programs, whose lines could pass for packages.
_OTHER_LISTS = re.compile(
    r"(apt|runtime|cmakelists|readme|license|copying|manifest)(\.\w+)?|\..*"
    r"|(make|gem|brew|proc|apt|snake)file|description|namespace|postbuild"
)
_OPTION = re.compile(r"(--[\w-]+|-[a-z])[= ]?\s*(.*)")
_TRAILING_OPTIONS = re.compile(r"(?<=\S) (?:--[a-z]|-[fiC] ).*")
_NAMED_PLACE = re.compile(r"([\w.-]+ ?(?:\[[\w ,.-]*\])?) ?@ ?(.+)")
_WHEEL = re.compile(r"(?:^|[/\\ ])([\w.]+)-(\d[\w.]*)-[^/\\]*\.whl\b")
# conda builds in a folder named NAME_MILLISECONDS, and `pip freeze` shows that folder.
_BUILT_BY_CONDA = re.compile(r"file:///.*[\w.]_(1\d{9})\d{3}(?:/|$)")
_BUILT_BY_CONDA_UNDATED = re.compile(
    r"file:///.*/(?:conda-bld|croot|feedstock_root|build_artifacts|rattler-build_[^/]*)/"
)
# What pip says around its list, and the command above a pasted one.
_CHATTER = re.compile(
    r"\[notice\]|(?:WARNING|DEPRECATION|Note):|You (?:are using|should consider)|Using Python \d"
    r"|.*\bpip3? (?:list|freeze)\b"
)
_TABLE_HEAD = re.compile(r"Package +Version\b.*")


def applies(file: ProjectFile) -> bool:
    if _OTHER_LISTS.fullmatch(file.name):
        return False
    suffix = file.path.suffix.lower()
    is_versioned = suffix in (".lock", ".frozen") or not re.fullmatch(r"\.[a-z]+\d?", suffix)
    return suffix in _SUFFIXES or (is_versioned and "require" in file.name)


def read(file: ProjectFile) -> Iterator[Fact]:
    file.reading.is_new(file.path, ("-r", None))
    return _listed(file, None, "-r")


def included(
    name: str, origin: Origin, file: ProjectFile, only_with: OptionalList | None = None
) -> Iterator[Fact]:
    return _included(name, origin, file, only_with, "-r")


def line_facts(
    text: str,
    origin: Origin,
    file: ProjectFile,
    only_with: OptionalList | None = None,
    purpose: str = "-r",
) -> Iterator[Fact]:
    """One line of a file, which may include another."""
    option = _OPTION.fullmatch(text.strip())
    if option and option[1] in ("-r", "--requirement"):
        yield from _included(option[2], origin, file, only_with, purpose)
    elif option and option[1] in ("-c", "--constraint"):
        yield from _included(option[2], origin, file, only_with, "-c")
    else:
        for fact in pip_facts(text, origin):
            if purpose == "-c" and isinstance(fact, Needs):
                fact = Limits(fact.origin, fact.text, fact.dependency)
            yield replace(fact, only_with=only_with)


def pip_facts(text: str, origin: Origin) -> Iterator[Fact]:
    """A requirement, a path, an address or an option. A path starts from the file's folder."""
    text = " ".join(text.split())
    if (option := _OPTION.fullmatch(text)) and option[1] not in ("-e", "--editable"):
        yield from _options(text, origin)
    elif text.lower().rstrip(":") in package_facts().titles:
        yield LeftOut(origin, text, "it looks like a heading", is_loss=False)
    elif text:
        # pip heeds no index on a requirement's own line, and its other options are for building.
        own = _TRAILING_OPTIONS.sub("", option[2] if option else text)
        yield _requirement(own, origin, editable=bool(option))


def slipped(text: str, origin: Origin) -> Fact | None:
    """Under pip: in an environment.yml, people slip into conda's single "="."""
    slip = re.fullmatch(r"([\w.-]+) ?= ?(\d[\w.*]*)", text.strip())
    if not slip:
        return None
    meant = needs(f"{slip[1]}{ranges.from_conda(slip[2]) or ''}", origin)
    return Reworded(origin, text, meant.dependency, why="pip knows no single =")


def needs(text: str, origin: Origin) -> Needs:
    """A requirement by name."""
    with located(origin):
        try:
            # Old pips let ">=1.2.*" pass.
            requirement = str(Requirement(re.sub(r"([<>]=? ?[\d.]+)\.\*", r"\1", text)))
        except InvalidRequirement as error:
            raise InputError(
                f"{excerpt(text)!r} is not a pip requirement", hint="write pandas or pandas==2.2"
            ) from error
        values.validate("add", requirement)
        return Needs(origin, text, parse_dependency(requirement, str(origin)))


def entries(text: str) -> Iterator[tuple[int, str]]:
    """Each line that says something, with its continuations and without its comment."""
    parts: list[str] = []
    for number, raw in enumerate([*text.split("\n"), ""], 1):
        code = re.split(r"(?:^|\s)#", raw, maxsplit=1)[0].strip() if "#" in raw else raw.strip()
        parts.append(code.removesuffix("\\"))
        if not code.endswith("\\"):
            if entry := " ".join(parts).strip():
                yield number - len(parts) + 1, entry
            parts = []


def _listed(file: ProjectFile, only_with: OptionalList | None, purpose: str) -> Iterator[Fact]:
    in_table = False
    for number, entry in entries(file.text):
        if _TABLE_HEAD.fullmatch(entry):
            in_table = True
        elif not _CHATTER.match(entry) and not (in_table and entry.startswith("---")):
            text = _row(entry) if in_table else entry
            yield from line_facts(text, file.at(number), file, only_with, purpose)


def _row(entry: str) -> str:
    """A third column gives the folder of an editable package."""
    name, version, place = [*entry.split(maxsplit=2), "", ""][:3]
    folder = re.search(r"(?:[A-Za-z]:)?[/\\].*", place)
    if folder and not re.search("(site|dist)-packages", place):
        return f"-e {name} @ {folder[0]}"
    return f"{name}=={version}"


def _included(
    name: str, origin: Origin, file: ProjectFile, only_with: OptionalList | None, purpose: str
) -> Iterator[Fact]:
    if re.match(r"https?://", name):
        why = "envgen reads no list from an address: save it beside this file"
        yield LeftOut(origin, f"{purpose} {excerpt(name, 100)}", why, only_with=only_with)
        return
    path = file.path.parent / name.strip("\"'").removeprefix("file:").replace("\\", "/")
    if not is_file(path):
        raise InputError(f"{origin}: cannot find the file it includes", hint="correct the path")
    if only_with:
        yield Offers(origin, name, only_with=only_with)
    if file.reading.is_new(path, (purpose, only_with)):
        yield from _listed(file.reading.open(path), only_with, purpose)


def _options(text: str, origin: Origin) -> Iterator[Fact]:
    for part in re.split(r" (?=--?[a-z])", text):
        option = _OPTION.fullmatch(part)
        flag, value = option.groups() if option else (part, "")
        if flag in ("-i", "--index-url", "--extra-index-url"):
            yield sources.index(value, origin, searched="too" if "extra" in flag else "instead")
        elif flag in ("-f", "--find-links"):
            yield _links(value.strip("\"'"), part, origin)
        elif flag in ("-r", "--requirement", "-c", "--constraint"):
            yield LeftOut(origin, part, "a file can only be included on a line of its own")
        else:
            why = "options come from your pip or uv settings"
            yield LeftOut(origin, flag, why, is_loss=False)


def _links(place: str, text: str, origin: Origin) -> Fact:
    folder = origin.file.parent / Path(re.sub(r"^file:(//)?", "", place))
    if is_folder(folder):
        return HasFolder(origin, text, absolute(folder))
    why = "envgen cannot save this place: give each package from it as NAME @ URL"
    return LeftOut(origin, excerpt(text, 100), why)


def _requirement(text: str, origin: Origin, *, editable: bool) -> Fact:
    named = _NAMED_PLACE.fullmatch(text)
    if named and named[1] == "git":
        named = None
    name, place = named.groups() if named else ("", text)
    before_marker = place.split(";")[0].strip()
    is_placed = re.search(r"^[.~]|[/\\]", before_marker) or before_marker.endswith(ARCHIVES)
    if not (named or editable or is_placed):
        return needs(text, origin)
    wheel = _WHEEL.search(unquote(place))
    if wheel and canonicalize_name(wheel[1]) in package_facts().tensorflows:
        return needs(f"{wheel[1]}=={wheel[2]}", origin)
    dated = _BUILT_BY_CONDA.match(place)
    if name and (dated or _BUILT_BY_CONDA_UNDATED.match(place)):
        day = datetime.fromtimestamp(int(dated[1]), UTC).date().isoformat() if dated else None
        return replace(needs(name, origin), built=day)
    # Only a folder can be editable, but pip also takes -e before a git address.
    fact = sources.direct(place.strip("\"'"), origin, name)
    if editable and isinstance(fact, Needs) and isinstance(at := fact.dependency.source, FromPath):
        source = replace(at, editable=not at.is_archive)
        dependency = replace(fact.dependency, source=source)
        return replace(fact, text=f"-e {fact.text}", dependency=dependency)
    return fact
