"""setuptools' setup.cfg."""

from __future__ import annotations

import configparser
import re
from collections.abc import Iterator
from dataclasses import replace

from envgen.errors import InputError
from envgen.project.facts import Fact, NamesPackage, Offers, OptionalList, Takes
from envgen.project.file import ProjectFile
from envgen.project.readers.entries import python_range
from envgen.project.readers.requirements import included, pip_facts


def applies(file: ProjectFile) -> bool:
    has_options = re.search(r"(?m)^\[options[\].]", file.text)
    return file.name == "setup.cfg" or bool(has_options)


def read(file: ProjectFile) -> Iterator[Fact]:
    sections = _sections(file)
    about, options = sections.get("metadata", {}), sections.get("options", {})
    if name := about.get("name"):
        version = about.get("version", "")
        yield NamesPackage(file.where("name ="), name, version if version[:1].isdigit() else None)
    for key, value in options.items():
        if key.replace("-", "_") == "python_requires":
            yield python_range(value, file.where(f"{key} ="))
        elif key.replace("-", "_") == "install_requires":
            yield from _listed(file, key, value, None)
    for key, value in sections.get("options.extras_require", {}).items():
        extra = OptionalList("extra", key)
        yield Offers(file.where(f"{key} ="), key, only_with=extra)
        yield from _listed(file, key, value, extra)


def _sections(file: ProjectFile) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(
        interpolation=None, strict=False, inline_comment_prefixes="#"
    )
    try:
        parser.read_string(file.text)
    except configparser.Error as error:
        line = getattr(error, "lineno", None) or getattr(error, "errors", [(1,)])[0][0]
        raise InputError(
            f"{file.at(line)}: not a valid setup.cfg line", hint="check this line"
        ) from error
    return {name: dict(parser.items(name)) for name in parser.sections()}


def _listed(
    file: ProjectFile, key: str, value: str, only_with: OptionalList | None
) -> Iterator[Fact]:
    if value.strip().startswith("file:"):
        for name in value.strip().removeprefix("file:").split(","):
            yield from included(name.strip(), file.where(f"{key} ="), file, only_with)
        return
    # On one line, semicolons part the entries.
    for entry in value.split("\n" if "\n" in value or re.search("[\"']", value) else ";"):
        origin = file.where(entry.strip(), f"{key} =")
        if other := re.fullmatch(r"%\((.+)\)s", entry.strip()):
            yield Takes(origin, entry, OptionalList("extra", other[1]), only_with=only_with)
        else:
            yield from (replace(fact, only_with=only_with) for fact in pip_facts(entry, origin))
