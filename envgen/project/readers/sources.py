"""Where a file says that a package comes from: a path, an address or an index."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name

from envgen.errors import InputError, excerpt, redact
from envgen.project.facts import Fact, HasIndex, LeftOut, Needs, Origin
from envgen.project.file import absolute
from envgen.target.dependency import Dependency, FromPath, parse_dependency

# The user's own settings supply a login. ssh's "git@" is not one.
_LOGIN = re.compile(r"(?<=://)(?<!ssh://)[^/\s]*@")
_SCP_STYLE = re.compile(r"^(?:git\+)?(git@[\w.-]+):(?!//)")
_PUBLIC_NAMES = ("pypi", "default")


def direct(place: str, origin: Origin, name: str = "", *, editable: bool = False) -> Fact:
    """A path or an address. `name` may have extras, and `place` may end in a marker."""
    place = _SCP_STYLE.sub(r"git+ssh://\1/", _LOGIN.sub("", place.strip()))
    place = re.sub(r"^(?:file://)?(?:\$\{PROJECT_ROOT\}|\{root:uri\})", ".", place)
    text = f"{name.strip()} @ {place}" if name else place
    try:
        dependency = parse_dependency(f"-e {text}" if editable else text, str(origin))
        if not dependency.is_direct:
            dependency = parse_dependency(f"./{text}", str(origin))
    except InputError as error:
        package = canonicalize_name(name.partition("[")[0].strip())
        return LeftOut(origin, excerpt(text, 100), error.message, package=package)
    if isinstance(source := dependency.source, FromPath):
        dependency = replace(dependency, source=replace(source, path=_rooted(source.path, origin)))
    return Needs(origin, text, dependency)


def in_git(url: str, reference: str | None = None, subdirectory: str | None = None) -> str:
    """As pip writes it."""
    address = url if url.startswith("git+") else f"git+{url}"
    address += f"@{reference}" if reference else ""
    return address + (f"#subdirectory={subdirectory}" if subdirectory else "")


def index(
    url: str, origin: Origin, name: str = "", searched: Literal["instead", "too"] | None = None
) -> HasIndex:
    written = url.strip().strip("\"'")
    url = _LOGIN.sub("", written)
    host = re.match(r"https?://([\w.-]+)", url)
    name = index_name(name or (host[1] if host else ""))
    return HasIndex(origin, redact(url), name, url, searched, written)


def index_name(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:50] or "index"


def is_public(index_name: str) -> bool:
    """What Poetry and Pipenv call the public index, at whichever mirror."""
    return index_name.lower() in _PUBLIC_NAMES


def with_source(dependency: Dependency, placed: Dependency) -> Dependency:
    """One folder, file or commit has one version."""
    specifier = "" if placed.is_direct else dependency.specifier
    return replace(dependency, source=placed.source, specifier=specifier)


def _rooted(path: str, origin: Origin) -> str:
    if re.match(r"[A-Za-z]:/", path):
        return path
    return absolute(origin.file.parent / Path(os.path.expanduser(path))).as_posix()  # noqa: PTH111
