"""The lock files of conda's world: conda-lock.yml and pixi.lock."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from envgen.base.yamlfile import parse_yaml
from envgen.errors import InputError
from envgen.project.facts import Fact, Locks, Needs, OptionalList
from envgen.project.file import ProjectFile
from envgen.project.readers import sources
from envgen.project.readers.conda import conda_facts, installed
from envgen.project.readers.requirements import needs
from envgen.project.readers.tables import Table, root_table

_MAX_VALUES = 300_000
_WHEEL_OR_SOURCE = re.compile(r"https?://.*/([\w.-]+?)-(\d[\w.+!]*?)(?:-.*\.whl|\.tar\.gz|\.zip)")


def applies_to_conda_lock(file: ProjectFile) -> bool:
    is_named = re.fullmatch(r".*conda-lock.*\.ya?ml", file.name)
    return bool(is_named or re.search(r"(?m)^ +content_hash:", file.text))


def applies_to_pixi_lock(file: ProjectFile) -> bool:
    return file.name == "pixi.lock"


def read_conda_lock(file: ProjectFile) -> Iterator[Fact]:
    packages = _root(file, file.text).tables("package")
    subdir = _nearest(file, (package.text("platform") for package in packages))
    for package in (each for each in packages if each.text("platform") == subdir):
        name, version = package.text("name"), package.text("version")
        origin, url = file.where(f"- name: {name}"), package.text("url")
        source = package.table("source").text("url")
        if package.text("manager") != "pip":
            found = installed(origin, name, version, channel=url.rpartition("/")[0])
        elif source or url.startswith(("git+", "file:")):
            found = sources.direct(source or url, origin, name)
        else:
            found = needs(f"{name}=={version}", origin)
        category = package.text("category") or "main"
        yield _locked(found, None if category == "main" else OptionalList("group", category))


def read_pixi_lock(file: ProjectFile) -> Iterator[Fact]:
    # The rest of the file, which is most of it, only describes the packages named here.
    by_system = _root(file, file.text.partition("\npackages:")[0]).table(
        "environments", "default", "packages"
    )
    for package in by_system.tables(_nearest(file, by_system)):
        place = package.text("conda", "pypi")
        origin = file.where(f"- conda: {place}", f"- pypi: {place}")
        if "conda" in package:
            yield from map(_locked, conda_facts(place, origin))
        elif named := _WHEEL_OR_SOURCE.fullmatch(place.partition("#")[0]):
            yield _locked(needs("==".join(named.groups()), origin))
        else:
            address, _, commit = place.removeprefix("direct+").partition("#")
            if address.startswith("git+"):
                address = sources.in_git(address.partition("?")[0], commit)
            yield _locked(sources.direct(address, origin))


def _root(file: ProjectFile, text: str) -> Table:
    return root_table(file, parse_yaml(text, str(file.path), _MAX_VALUES).plain())


def _nearest(file: ProjectFile, subdirs: Iterable[str]) -> str:
    """A lock for another system still tells which versions the project ran on."""
    offered = list(dict.fromkeys(subdirs))
    if not offered:
        raise InputError(f"{file.path} lists no packages", hint="check that it was saved whole")
    return next(
        (each for each in (file.platform.conda_subdir, "linux-64") if each in offered), offered[0]
    )


def _locked(fact: Fact, only_with: OptionalList | None = None) -> Fact:
    if not isinstance(fact, Needs):
        return fact
    return Locks(fact.origin, fact.text, fact.dependency, True, fact.build, only_with=only_with)
