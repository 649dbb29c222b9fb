"""conda-lock.yml, written by conda-lock's own code."""

from __future__ import annotations

import tempfile
from pathlib import Path

from conda_lock.content_hash import compute_content_hashes
from conda_lock.lockfile import write_conda_lock_file
from conda_lock.lockfile.v1.models import HashModel, LockMeta
from conda_lock.lockfile.v2prelim.models import LockedDependency, Lockfile
from conda_lock.models.channel import Channel
from conda_lock.models.lock_spec import LockSpecification, VersionedDependency

from envgen.base.network import CHANNEL
from envgen.catalog.platforms import Platform
from envgen.model.lock import Lock, PipPackage
from envgen.target.values import conda_name

# conda-lock and micromamba pass over a category that they are not asked for.
_NO_ADDRESS = "no-address"


def conda_lock_text(lock: Lock, platform: Platform) -> str:
    subdir = platform.conda_subdir
    packages = [
        LockedDependency(
            name=package.name,
            version=package.version,
            manager="conda",
            platform=subdir,
            dependencies={conda_name(s): s[len(conda_name(s)) :].strip() for s in package.depends},
            url=lock.url_of(package),
            hash=HashModel(md5=package.md5, sha256=package.sha256),
            categories={"main"},
        )
        for package in lock.conda
    ] + [_pip_entry(package, subdir) for package in lock.pip_after_conda]
    channels = [Channel.from_string(CHANNEL)]
    pins = [
        VersionedDependency(name=p.name, version=p.version, manager=p.manager) for p in packages
    ]
    specification = LockSpecification(dependencies={subdir: [*pins]}, channels=channels, sources=[])
    metadata = LockMeta(
        content_hash=compute_content_hashes(specification, None),
        channels=channels,
        platforms=[subdir],
        sources=["environment.yml"],
    )
    with tempfile.TemporaryDirectory(prefix="envgen-", ignore_cleanup_errors=True) as folder:
        path = Path(folder, "conda-lock.yml")
        lockfile = Lockfile(package=packages, metadata=metadata)
        write_conda_lock_file(lockfile, path, metadata_choices=None, include_help_text=False)
        return path.read_text(encoding="utf-8")


def _pip_entry(package: PipPackage, subdir: str) -> LockedDependency:
    file = package.files[0] if package.files else None
    address = file.url if file else ""
    return LockedDependency(
        name=package.name,
        version=package.version,
        manager="pip",
        platform=subdir,
        # It may not be empty. No installer takes a bare file name for a package on an index.
        url=address or f"./{file.name if file else package.name}",
        hash=HashModel(sha256=file.sha256 if file else None),
        categories={"main" if address else _NO_ADDRESS},
    )
