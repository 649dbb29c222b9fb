"""An installed conda environment or venv, by its records. Nothing in it is run."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from email.parser import HeaderParser
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from envgen.base.prefix import site_packages
from envgen.base.textfile import MAX_BYTES, read_text
from envgen.errors import InputError
from envgen.project.facts import Fact, Locks, Needs, Origin
from envgen.project.file import is_file, is_folder
from envgen.project.readers import sources
from envgen.project.readers.conda import installed
from envgen.project.readers.entries import python_range
from envgen.project.readers.requirements import needs

_HISTORY = re.compile(r"(?m)^# (create|install|update|remove|uninstall) specs: (.*)")
_SPEC_NAME = re.compile(r"""(?:^\[|, ?)["'](?:[^"']*::)?([\w.-]+)""")
_IN_EVERY_VENV = {"pip", "setuptools", "wheel"}
# A conda record lists every file of its package.
_MAX_RECORD = 32 * MAX_BYTES


@dataclass(frozen=True)
class _Package:
    fact: Fact
    name: str
    needs: frozenset[str]
    is_requested: bool


def applies(folder: Path) -> bool:
    return is_folder(folder / "conda-meta") or is_file(folder / "pyvenv.cfg")


def read(folder: Path) -> Iterator[Fact]:
    """What was asked for is listed, and the rest only gives versions."""
    settings = folder / "pyvenv.cfg"
    text = read_text(settings) if is_file(settings) else ""
    if python := re.search(r"(?m)^version(?:_info)? *= *(\d+\.\d+)", text):
        yield python_range(f"=={python[1]}.*", Origin(settings))
    for packages in (list(_conda_packages(folder)), list(_pip_packages(folder))):
        asked = _asked_for(packages)
        for package in packages:
            if (
                not isinstance(fact := package.fact, Needs)
                or package.name in asked
                or package.name == "python"
            ):
                yield fact
            else:
                yield Locks(fact.origin, fact.text, fact.dependency)


def _asked_for(packages: list[_Package]) -> set[str]:
    requested = {each.name for each in packages if each.is_requested}
    if requested - _IN_EVERY_VENV and len(requested) < len(packages):
        return requested - _IN_EVERY_VENV
    # Some installers mark every package or none. Then it is those that no other needs.
    needed = {name for each in packages for name in each.needs}
    return {each.name for each in packages} - needed - _IN_EVERY_VENV


def _conda_packages(folder: Path) -> Iterator[_Package]:
    history = folder / "conda-meta" / "history"
    requested: set[str] = set()
    for action, specs in _HISTORY.findall(
        read_text(history, _MAX_RECORD) if is_file(history) else ""
    ):
        names = {name.lower() for name in _SPEC_NAME.findall(specs)}
        requested = requested - names if action in ("remove", "uninstall") else requested | names
    for path in sorted(folder.glob("conda-meta/*-*-*.json")):
        name, version, build = path.stem.rsplit("-", 2)
        record = _json(path)
        depends = record.get("depends")
        needed = (
            (str(each).partition(" ")[0] for each in depends) if isinstance(depends, list) else ()
        )
        fact = installed(Origin(path), name, version, build, str(record.get("channel") or ""))
        yield _Package(fact, name, frozenset(needed), name in requested)


def _pip_packages(folder: Path) -> Iterator[_Package]:
    for record in sorted(
        path for site in site_packages(folder) for path in site.glob("*.dist-info")
    ):
        installer = record / "INSTALLER"
        by_conda = is_file(installer) and read_text(installer).strip() == "conda"
        if by_conda or not is_file(record / "METADATA"):
            continue
        headers = HeaderParser().parsestr(read_text(record / "METADATA", _MAX_RECORD))
        name, origin = canonicalize_name(headers.get("Name", "")), Origin(record)
        needed = (
            canonicalize_name(re.split(r"[^\w.-]", text)[0])
            for text in headers.get_all("Requires-Dist", [])
            if not re.search(r"\bextra *==", text)
        )
        fact = _from_its_source(record, name) or needs(f"{name}=={headers['Version']}", origin)
        yield _Package(fact, name, frozenset(needed), is_file(record / "REQUESTED"))


def _from_its_source(record: Path, name: str) -> Fact | None:
    if not is_file(record / "direct_url.json"):
        return None
    told = _json(record / "direct_url.json")
    place, git, folder = str(told.get("url")), told.get("vcs_info"), told.get("dir_info")
    if isinstance(git, dict):
        place = sources.in_git(place, git.get("commit_id"), told.get("subdirectory"))
    editable = isinstance(folder, dict) and bool(folder.get("editable"))
    return sources.direct(place, Origin(record), name, editable=editable)


def _json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path, _MAX_RECORD)))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged", hint="give --from a list of the environment's packages instead"
        ) from error
