"""setuptools' setup.py."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from envgen.project.facts import Fact, NamesPackage, Needs, NeedsUnknown, Offers, OptionalList
from envgen.project.file import ProjectFile, is_file
from envgen.project.readers.entries import python_range
from envgen.project.readers.requirements import entries, included, needs, pip_facts
from envgen.project.readers.setupcode import TooInvolved, Unknown, setup_calls


def applies(file: ProjectFile) -> bool:
    return is_setup_py(file.name)


def is_setup_py(name: str) -> bool:
    return name.lower().startswith("setup") and name.lower().endswith(".py")


def read(file: ProjectFile) -> Iterator[Fact]:
    try:
        with warnings.catch_warnings(action="ignore"):
            calls = setup_calls(ast.parse(file.text), file.platform)
    except (SyntaxError, ValueError) as error:
        origin = file.at(getattr(error, "lineno", None) or 1)
        yield NeedsUnknown(origin, "setup.py", "it is not valid Python 3")
        return
    except (TooInvolved, RecursionError, MemoryError):
        yield NeedsUnknown(file.at(), "setup.py")
        return
    if not calls:
        if "install_requires" in file.text:
            yield NeedsUnknown(file.at(), "install_requires")
        return
    given = calls[0]
    name, version = (given.get(key) for key in ("name", "version"))
    yield NamesPackage(
        file.where("name ="),
        name if isinstance(name, str) else "",
        version if isinstance(version, str) else None,
    )
    lists = [each.get("install_requires", each.get("**", [])) for each in calls]
    if any(_texts(each) != _texts(lists[0]) for each in lists):
        yield NeedsUnknown(file.where("install_requires ="), "install_requires")
        return
    if isinstance(python := given.get("python_requires"), str):
        yield python_range(python, file.where(python))
    yield from _listed(lists[0], file, None)
    # pbr reads this file by itself.
    if given.get("pbr") is True and is_file(file.path.with_name("requirements.txt")):
        yield from included("requirements.txt", file.at(), file)
    yield from _extras(given.get("extras_require"), file)


def _texts(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str)]


def _extras(extras: Any, file: ProjectFile) -> Iterator[Fact]:
    for key, value in extras.items() if isinstance(extras, dict) else ():
        if not isinstance(key, str) or key == "**":
            continue
        # "NAME:MARKER" is an old way to give a condition, and may have no name.
        name, _, marker = key.partition(":")
        extra = OptionalList("extra", name) if name else None
        if extra:
            yield Offers(file.where(key), name, only_with=extra)
        for fact in _listed(value, file, extra):
            if marker and isinstance(fact, Needs) and not fact.dependency.marker:
                own = needs(f"x; {marker}", fact.origin).dependency.marker
                fact = replace(fact, dependency=replace(fact.dependency, marker=own))
            yield fact


def _listed(value: Any, file: ProjectFile, only_with: OptionalList | None) -> Iterator[Fact]:
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, str):
            for _, text in entries(item):
                origin = file.where(text, item, "install_requires =")
                yield from (replace(f, only_with=only_with) for f in pip_facts(text, origin))
        elif item is not None:
            unknown = item if isinstance(item, Unknown) else Unknown(0)
            origin = file.at(unknown.line)
            found = [name for name in unknown.files if is_file(file.path.parent / name)]
            if len(found) == 1:
                yield from included(found[0], origin, file, only_with)
            else:
                yield NeedsUnknown(origin, "install_requires", only_with=only_with)
