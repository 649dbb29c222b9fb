"""The user's indexes as one: which of them a package comes from, and what its files say."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from packaging.version import Version

from envgen.base.addresses import local_path, without_credentials
from envgen.base.folders import cache_folder
from envgen.base.network import Network, split_name
from envgen.base.threads import Memo, in_parallel
from envgen.base.uv import default_index
from envgen.catalog.packages import package_facts
from envgen.errors import HIDDEN, ToolError, redact
from envgen.index import remote
from envgen.index.archives import LARGEST, Metadata, metadata_in, read_members
from envgen.index.client import Client
from envgen.index.files import File, Project, Release, releases_of
from envgen.index.origins import Origins
from envgen.index.pages import Place, keep, read_page
from envgen.index.signs import MODULES, signs_in, wheel_signs
from envgen.model.lock import LOCAL_FOLDER, PipPackage
from envgen.target.dependency import FromIndex

__all__ = ["File", "PackageIndex", "Project", "Release", "is_of_a_stack", "out_of_reach"]

# Raise it when what is read from an archive changes, so that old answers are not used.
_READING = 2
# torch 2.1.0+cpu is the public torch, built another way.
_VARIANT = re.compile(r"cpu|cu\d|rocm|xpu")


class PackageIndex:
    """Each package comes from one place. A place that cannot be read is a ToolError."""

    def __init__(
        self, network: Network, origins: Origins | None = None, memo: Memo | None = None
    ) -> None:
        self.network, self.origins = network, origins or Origins()
        # Pages and archives are shared between targets. Where each package comes from is not.
        self._memo, self._found = memo or Memo(), Memo()
        named = tuple((index.name, index.url) for index in self.origins.indexes)
        self.client: Client = self._memo.once(named, lambda: Client(network, named))
        self._uv_extras = [Place(split_name(each)[1]) for each in network.uv_indexes]
        self._pip_extras = [Place(each) for each in network.pip_indexes]
        self._flat = [Place(each, is_flat=True) for each in network.find_links]
        if network.no_index:
            self._uv_extras, self._pip_extras = [], []

    def within(self, origins: Origins) -> PackageIndex:
        """The same indexes and what has been read of them, for a target with these sources."""
        return self._memo.once(origins, lambda: PackageIndex(self.network, origins, self._memo))

    def get(self, name: str) -> Project:
        """A package that is asked for by name."""
        extras = [] if is_of_a_stack(name) else [*self._pip_extras, *self._flat]
        return self._found.once(name, lambda: self._find(name, extras))

    def needed_by(self, parent: Project | None, name: str) -> Project:
        """A private package's needs may be private too. A public one's are public."""
        if parent is None or parent.is_seen_by_uv or is_of_a_stack(name):
            return self._found.once((name,), lambda: self._find(name, []))
        beside = [Place(index.url) for index in self.origins.indexes if index.url == parent.index]
        return self._find(name, [*beside, *self._pip_extras, *self._flat])

    def on(self, address: str, name: str, *, is_flat: bool = False) -> Project:
        """What one given index or find-links page has."""
        return self._at(Place(address, is_flat), name)

    def has_its_own(self, address: str, name: str) -> bool:
        """Whether that index has such a package, and not as a mere copy of the public one."""
        return self._is_its_own(self.on(address, name))

    def prefetch(self, names: Iterable[str]) -> None:
        in_parallel(self.get, dict.fromkeys(names))

    def file_of(self, package: PipPackage) -> File | None:
        """The first of a locked package's files, wherever the user's indexes have it."""
        locked = package.files[0]
        same = (file for file in self.get(package.name).files if file.name == locked.name)
        return next((file for file in same if file.sha256 in ("", locked.sha256)), None)

    def lists(self, project: Project, package: PipPackage) -> bool:
        """Whether one of a locked package's very files is among the project's."""
        return self._has_any(
            project, [File(f.name, f.url, f.sha256, f.size) for f in package.files]
        )

    def metadata(self, file: File) -> Metadata | None:
        """None if the archive holds none."""

        def read() -> dict[str, Any] | None:
            opened = remote.in_pieces if file.is_wheel else remote.whole
            with opened(file, self.client) as content:
                found = metadata_in(file.name, content)
            return asdict(found) if found else None

        fields = self._kept(file, "metadata", read)
        if not fields:
            return None
        lists = {key: tuple(fields[key]) for key in ("requires", "extras")}
        return Metadata(**{**fields, **lists})

    def has_metadata(self, file: File) -> bool:
        """Whether the cache holds it, so that the file needs no address."""
        return _cached_at(file, "metadata").exists()

    def signs(self, file: File) -> dict[str, float]:
        """See `signs_in`. Empty for a very large file."""

        def read() -> dict[str, float]:
            return signs_in(self.members(file, MODULES), is_wheel=file.is_wheel)

        return dict(self._kept(file, f"signs {wheel_signs()}", read)) if file.size < LARGEST else {}

    def members(self, file: File, pattern: str) -> dict[str, str]:
        """The text of each member whose path matches. Empty for a very large file."""
        if file.size >= LARGEST:
            return {}
        with remote.whole(file, self.client) as content:
            return read_members(file.name, content, pattern)

    def hashed(self, file: File) -> File:
        """Folders and some indexes give no hash, so the file is read for one."""

        def read() -> File:
            with remote.whole(file, self.client) as content:
                return replace(file, sha256=remote.sha256_of(content), size=content.tell())

        return file if file.sha256 else self._memo.once(("hash", file.url), read)

    def size(self, file: File) -> int:
        """An HTML index gives none, so the server is asked. 0 if it will not say."""
        if not file.size:
            with suppress(ToolError):
                return int(self._kept(file, "size", lambda: remote.size_of(file.url, self.client)))
        return file.size

    def _kept(self, file: File, what: str, read: Callable[[], Any]) -> Any:
        """A file with a given hash never changes, so what was read from it is kept."""
        kept = _cached_at(file, what)

        def from_disk_or_read() -> Any:
            with suppress(OSError, ValueError):
                return json.loads(kept.read_bytes())
            if (found := read()) and file.sha256:
                keep(kept, json.dumps(found).encode())
            return found

        return self._memo.once((kept, file.url), from_disk_or_read)

    def _find(self, name: str, extras: Sequence[Place]) -> Project:
        if direct := self.origins.direct_named(name):
            release = Release(Version(direct.package.version), (), False)
            return Project(name, (release,), is_seen_by_uv=False)
        if index := self.origins.index_serving(name):
            try:
                return replace(self._at(Place(index.url), name), index=index.url)
            except ToolError as error:
                raise out_of_reach(name, index.url, index.name, error) from error
        before = self.origins.locked_before(name)
        if before and before.index and before.source == FromIndex():
            return self._where_it_was(before, before.index)
        found = self._by_the_settings(name, extras)
        if found.index and before and self.lists(usual := self._usual(name), before):
            return replace(usual, is_seen_by_uv=False)
        return found

    def _by_the_settings(self, name: str, extras: Sequence[Place]) -> Project:
        """An extra index that holds a mere copy of the public package does not count."""
        for place in self._uv_extras:
            if (first := self._at(place, name)).releases:
                # Where only a mirror can be reached, uv does without the usual index too.
                with suppress(ToolError):
                    if self._is_its_own(first):
                        return first
                return Project(name, first.releases)
        own = [found for place in extras if self._is_its_own(found := self._at(place, name))]
        if not own and not self._usual(name).releases:
            own = [self._at(place, name) for place in (*self._pip_extras, *self._flat)]
        own = [found for found in own if found.releases]
        return max(own, key=lambda found: found.releases[0].version) if own else self._usual(name)

    def _is_its_own(self, project: Project) -> bool:
        plain = (r for r in project.releases if not _VARIANT.match(r.version.local or ""))
        newest = next(plain, None)
        return newest is not None and not self._has_any(self._usual(project.name), newest.files)

    def _has_any(self, project: Project, files: Iterable[File]) -> bool:
        listed = {file.name: file for file in project.files}
        return any(
            self.hashed(listed[file.name]).sha256 == self.hashed(file).sha256
            for file in files
            if file.name in listed
        )

    def _where_it_was(self, before: PipPackage, index: str) -> Project:
        named = [Place(each.url) for each in self.origins.indexes]
        places = (*named, *self._uv_extras, *self._pip_extras, *self._flat)
        matching = [place for place in places if _may_be(index, place)]
        if not matching and "://" in index and HIDDEN not in index:
            matching = [Place(index)]
        cause = None
        for place in matching:
            try:
                if (found := self._at(place, before.name)).releases:
                    return replace(found, index=index)
            except ToolError as error:
                cause = error
        # The very same file may be within reach by another way.
        for place in places if not matching else ():
            if self.lists(found := self._at(place, before.name), before):
                return replace(found, index=index)
        if not self.network.offline and self.lists(usual := self._usual(before.name), before):
            return replace(usual, index=index, is_seen_by_uv=False)
        raise out_of_reach(before.name, index, None, cause)

    def _usual(self, name: str) -> Project:
        if self.network.no_index:
            files = (file for place in self._flat for file in self._at(place, name).files)
            return Project(name, releases_of(name, files), is_seen_by_uv=False)
        address = split_name(self.network.index or self._memo.once("default", default_index)[0])[1]
        return Project(name, self._at(Place(address), name).releases)

    def _at(self, place: Place, name: str) -> Project:
        url = place.page_of(name)

        def read() -> Project:
            page = self._memo.once((url, self.client), lambda: read_page(url, place, self.client))
            return Project(name, releases_of(name, page), _recorded(place), is_seen_by_uv=False)

        return self._memo.once((url, self.client, name), read)


def out_of_reach(package: str, index: str, name: str | None, cause: ToolError | None) -> ToolError:
    if index == LOCAL_FOLDER:
        return ToolError(
            f"{package} was locked from a folder on another machine, and none of yours has it",
            hint="get its file from whoever made the bundle, and name its folder in PIP_FIND_LINKS",
        )
    hint = "check that you can reach it, and put your login in ~/.netrc"
    if name:
        variable = f"UV_INDEX_{re.sub('[^A-Z0-9]', '_', name.upper())}"
        hint += f", or in {variable}_USERNAME and {variable}_PASSWORD"
    elif HIDDEN in index or not cause:
        hint = "put that index's whole address in PIP_EXTRA_INDEX_URL"
    return ToolError(
        f"{package} comes from the index {f'{name} at ' if name else ''}{index}, "
        + ("which cannot be read" if cause else "and was not found there"),
        details=cause.details if cause else (),
        hint=hint,
    )


def _cached_at(file: File, what: str) -> Path:
    key = hashlib.sha256(f"{_READING} {file.sha256} {file.name} {what}".encode()).hexdigest()
    return cache_folder("archives") / key[:32]


def is_of_a_stack(name: str) -> bool:
    """These are the tested builds, whatever else a folder or an extra index holds."""
    names = (*package_facts().tensorflows, "keras", "tf-keras", "torch", "jax", "jaxlib")
    return name in names or name.startswith(("nvidia-", "jax-cuda"))


def _recorded(place: Place) -> str:
    return LOCAL_FOLDER if local_path(place.address) else redact(without_credentials(place.address))


def _may_be(recorded: str, place: Place) -> bool:
    pattern = re.escape(recorded.rstrip("/")).replace(re.escape(HIDDEN), "[^/]+")
    return bool(re.fullmatch(pattern, _recorded(place).rstrip("/")))
