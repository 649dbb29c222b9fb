"""The Python files of each release, fetched without the compiled code and then kept."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path

from packaging.version import Version

from envgen.base.network import Network
from envgen.base.versions import in_series, minor
from envgen.index.releases import File, PackageIndex, Release
from scripts.release.remote import Wheel, open_wheel

# One request for a small wheel is quicker than hundreds for its parts.
_FETCHED_WHOLE = 80 * 2**20


class Shelf:
    def __init__(self, folder: Path, network: Network) -> None:
        self._folder, self._network, self._index = folder, network, PackageIndex(network)

    def _releases(self, distribution: str) -> list[Release]:
        project = self._index.get(distribution)
        if project is None:
            raise SystemExit(f"the index gave no answer for {distribution}")
        return [release for release in project.releases if not release.yanked and _wheel(release)]

    def minors(self, distribution: str, first: str) -> dict[str, str]:
        """The last patch of each minor from `first` on, oldest first."""
        versions = sorted(release.version for release in self._releases(distribution))
        final = [v for v in versions if not v.is_prerelease and v >= Version(first)]
        return {minor(str(version)): str(version) for version in final}

    def first_day(self, distribution: str, series: str) -> str:
        ours = [r for r in self._releases(distribution) if in_series(str(r.version), series)]
        final = [release for release in ours if not release.version.is_prerelease]
        return min(release.day for release in final or ours if release.day)[:10]

    def sources(self, distribution: str, version: str) -> Path:
        """A zip of the release's .py and .pyi files. Compiled modules are in it, but empty."""
        kept = self._folder / f"{distribution}-{version}.zip"
        if kept.exists():
            return kept
        (release,) = (r for r in self._releases(distribution) if r.version == Version(version))
        file = _wheel(release)
        assert file
        remote = open_wheel(Wheel(file.url, "linux", "3", None), self._network)
        if 0 < file.size < _FETCHED_WHOLE:
            remote = io.BytesIO(remote.read(_FETCHED_WHOLE))
        self._folder.mkdir(parents=True, exist_ok=True)
        partial = kept.with_suffix(".part")
        with zipfile.ZipFile(remote) as wheel, zipfile.ZipFile(partial, "w") as copy:
            for member in sorted(wheel.infolist(), key=lambda member: member.header_offset):
                name = member.filename.partition(".data/purelib/")[2] or member.filename
                if name.endswith((".py", ".pyi")) and "/tests/" not in name:
                    copy.writestr(name, wheel.read(member))
                elif name.endswith(".so"):
                    copy.writestr(name, b"")
        return partial.rename(kept)


def _wheel(release: Release) -> File | None:
    """One for Python 3 on Linux."""
    wheels = (file for file in release.files if file.is_wheel)
    ours = (
        f for f in wheels if f.name.endswith(("any.whl", "x86_64.whl")) and "macos" not in f.name
    )
    return next((file for file in ours if "-cp3" in file.name or "py3-" in file.name), None)
