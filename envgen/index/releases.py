"""A package's releases, as the user's indexes list them."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from html.parser import HTMLParser
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from envgen.base.folders import cache_folder
from envgen.base.network import Network
from envgen.base.uv import default_index
from envgen.base.versions import numbers
from envgen.catalog.platforms import Platform
from envgen.index.client import ask
from envgen.model.lock import PipPackage

_ACCEPT = {"Accept": "application/vnd.pypi.simple.v1+json, text/html;q=0.1"}
_SOURCE = re.compile(r".+?-(\d[^-]*(?:-\w+)?)\.(?:tar\.gz|zip|tar\.bz2)")
_SYSTEM_TAGS = {"linux": "linux", "windows": "win", "macos": "macosx"}


@dataclass(frozen=True)
class File:
    name: str
    # With the index's login, where it is on the index's own host.
    url: str
    sha256: str
    size: int
    day: str | None
    requires_python: str

    @property
    def is_wheel(self) -> bool:
        return self.name.endswith(".whl")

    def runs_on(self, platform: Platform) -> bool:
        tag = self.name.rpartition("-")[2]
        is_ours = tag.endswith((platform.wheel_ending, "universal2.whl"))
        return tag == "any.whl" or (
            is_ours and _SYSTEM_TAGS[platform.os] in tag and "musl" not in tag
        )

    def suits(self, python: str) -> bool:
        with contextlib.suppress(InvalidSpecifier):
            if not SpecifierSet(self.requires_python).contains(f"{python}.9"):
                return False
        if not self.is_wheel:
            return True
        tags, abi, _ = self.name.split("-")[-3:]
        minors = [
            int(tag[3:] or 0) for tag in tags.split(".") if re.fullmatch(r"[cp][py]3\d*", tag)
        ]
        own = numbers(python)[1]
        loose = abi == "abi3" or tags.startswith("py")
        return not abi.endswith("t") and any(n <= own if loose else n == own for n in minors)


@dataclass(frozen=True)
class Release:
    version: Version
    files: tuple[File, ...]
    yanked: bool

    @cached_property
    def day(self) -> str | None:
        return min((file.day for file in self.files if file.day), default=None)

    @property
    def source(self) -> File | None:
        return next((file for file in self.files if not file.is_wheel), None)

    def wheels(self, platform: Platform, python: str | None = None) -> list[File]:
        ours = (file for file in self.files if file.is_wheel and file.runs_on(platform))
        return [file for file in ours if python is None or file.suits(python)]


@dataclass(frozen=True)
class Project:
    name: str
    # Newest first. Empty when no index has the package.
    releases: tuple[Release, ...]

    def matching(self, specifier: SpecifierSet, before: str | None = None) -> list[Release]:
        """As a solver sees them: pre-releases and withdrawn ones only when named."""
        exact = any(c.operator.startswith("==") and "*" not in c.version for c in specifier)
        return [
            release
            for release in self.releases
            if specifier.contains(release.version, bool(specifier.prereleases))
            and (exact or not release.yanked)
            and not (before and release.day and release.day >= before)
        ]


class PackageIndex:
    """Asks for each package once a run. Only --offline uses what an earlier run was told."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._known: dict[str, Project | None] = {}
        # What solves have stumbled on so far: names without a wheel, and unreadable releases.
        self.unbuilt: set[str] = set()
        self.malformed: set[str] = set()

    def has_read(self, name: str) -> bool:
        return name in self._known

    def get(self, name: str) -> Project | None:
        """None when an index gave no answer, or the packages are not on an index."""
        if name not in self._known:
            self._known[name] = self._read(name)
        return self._known[name]

    def file_of(self, package: PipPackage) -> File | None:
        """The first of a locked package's files."""
        project, name = self.get(package.name), package.files[0].name
        files = (
            file for release in (project.releases if project else ()) for file in release.files
        )
        return next((file for file in files if file.name == name), None)

    def prefetch(self, names: Iterable[str]) -> None:
        if waiting := set(names) - set(self._known):
            self._indexes  # noqa: B018 (Found once, before the threads start.)
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(self.get, waiting))

    @cached_property
    def _indexes(self) -> list[str]:
        own = (
            []
            if self.network.no_index
            else [u for _, u in self.network.addresses if u.startswith("http")]
        )
        return own if self.network.index or self.network.no_index else [*own, *default_index()]

    def _read(self, name: str) -> Project | None:
        pages = [self._page(f"{index.rstrip('/')}/{name}/") for index in self._indexes]
        files = [each for page in pages for each in page or ()]
        if not files and (None in pages or not pages):
            return None
        by_version: dict[str, list[tuple[File, bool]]] = {}
        for file, yanked in files:
            source = None if file.is_wheel else _SOURCE.fullmatch(file.name)
            if source or (file.is_wheel and file.name.count("-") >= 4):
                text = source[1] if source else file.name.split("-")[1]
                by_version.setdefault(text, []).append((file, yanked))
        merged: dict[Version, list[tuple[File, bool]]] = {}
        for text, own in by_version.items():
            with contextlib.suppress(InvalidVersion):
                merged.setdefault(Version(text), []).extend(own)
        releases = (
            Release(version, tuple(file for file, _ in own), all(yanked for _, yanked in own))
            for version, own in sorted(merged.items(), reverse=True, key=lambda pair: pair[0])
        )
        return Project(name, tuple(releases))

    def _page(self, url: str) -> list[tuple[File, bool]] | None:
        key = hashlib.sha256(url.rpartition("@")[2].encode()).hexdigest()[:32]
        kept = cache_folder("projects") / key
        if self.network.offline:
            status, body = (200, kept.read_bytes()) if kept.exists() else (None, b"")
        else:
            status, body = ask(url, self.network, _ACCEPT)
            if status is None and any(self._known.copy().values()):
                # The index is there, and one dropped answer would change the choice.
                status, body = ask(url, self.network, _ACCEPT)
        if status != 200:
            return [] if status == 404 else None
        try:
            rows = list(_rows(body))
            files = [(_file(row, url), bool(row.get("yanked"))) for row in rows]
        except (ValueError, KeyError, TypeError, AttributeError):
            return None
        # An address on the page may hold a token.
        if not self.network.offline and not re.search(rb"://[^/\"]*@|\?\w+=|/t/[\w-]{8}", body):
            with contextlib.suppress(OSError):
                kept.write_bytes(body)
        return files or None


def _file(row: dict[str, Any], page: str) -> File:
    url = row["url"] if row["url"].startswith("http") else urljoin(page, row["url"])
    if "@" in page and (ours := urlsplit(page)).hostname == (theirs := urlsplit(url)).hostname:
        url = theirs._replace(netloc=ours.netloc).geturl()
    return File(
        name=row["filename"],
        url=url,
        sha256=row.get("hashes", {}).get("sha256", ""),
        size=row.get("size") or 0,
        day=(row.get("upload-time") or "")[:10] or None,
        requires_python=row.get("requires-python") or "",
    )


def _rows(body: bytes) -> Iterator[dict[str, Any]]:
    if body.lstrip().startswith(b"{"):
        yield from json.loads(body)["files"]
        return
    links = _Links()
    links.feed(body.decode(errors="replace"))
    for link in links.found:
        url, _, fragment = (link.get("href") or "").partition("#")
        yield {
            "filename": unquote(url.partition("?")[0].rpartition("/")[2]),
            "url": url,
            "hashes": dict([fragment.partition("=")[::2]]),
            "requires-python": link.get("data-requires-python"),
            "upload-time": link.get("data-upload-time"),
            "yanked": "data-yanked" in link,
        }


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[dict[str, str | None]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.found.append(dict(attrs))
