"""`envgen pack`."""

from __future__ import annotations

import glob
import os
import secrets
import shutil
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import IO, Any

from envgen.base.folders import cache_folder, is_link
from envgen.base.locks import exclusive
from envgen.base.network import Network, read_network
from envgen.base.wording import listing, quoted, size
from envgen.bundle import pack as packs
from envgen.bundle import record as records
from envgen.bundle import write
from envgen.bundle.finding import RECORD, command_for
from envgen.bundle.open import current_record, named_target
from envgen.bundle.pack import Member
from envgen.bundle.record import LockedTarget, Record
from envgen.bundle.wheels import build_wheel
from envgen.catalog.packages import package_facts
from envgen.environment import preflight
from envgen.environment.unpacking import install_pack as install_pack
from envgen.errors import InputError, NoFitError, ToolError
from envgen.index.downloads import Download, download
from envgen.index.git import checkout
from envgen.index.locked import cached_at, locked_file, path_of
from envgen.model.lock import Lock, PipFile, PipPackage
from envgen.report import Reporter
from envgen.target.dependency import FromGit, FromPath
from envgen.target.manifest import FILE_NAME as MANIFEST

_AT_ONCE = 4


@dataclass(frozen=True)
class Packed:
    file: Path
    target: str | None
    packages: int
    bytes: int

    def to_json(self) -> dict[str, Any]:
        return {
            "file": str(self.file),
            "target": self.target,
            "packages": self.packages,
            "bytes": self.bytes,
        }


def pack_bundle(bundle: Path, to: Path, label: str | None, reporter: Reporter) -> Packed:
    write.recover(bundle, reporter)
    record = current_record(bundle, reporter)[1]
    target = _one_target(record, label)
    if sources := _unpackable(target):
        raise NoFitError(
            f"{listing(sources)} cannot be packed, for lack of a wheel",
            details=["Building a package from its source needs the network, and often a compiler."],
            hint=f"`{command_for('list', bundle)}` shows who asked for each: "
            "remove that, or add a version that has one",
        )
    if os.path.lexists(to) and (is_link(to) or not to.is_file() or not packs.is_pack(to)):
        raise InputError(f"{to} exists, and is not a pack", hint="choose another name for --to")
    files = {path: _own_file(bundle, path) for path in (MANIFEST, RECORD, *record.files)}
    total = sum(member.size for member in packs.locked_members(target))
    preflight.require_space(to.absolute().parent, total, "choose another disk for --to")
    network = read_network()
    packages = _fetched(bundle, target, network, reporter)
    with tempfile.TemporaryDirectory(prefix="envgen-", ignore_cleanup_errors=True) as work:
        packages.update(_built(bundle, target, Path(work), network, reporter))
        reporter.step(f"Writing {to}")
        write_to = partial(packs.write_pack, label=target.label, files=files, packages=packages)
        return Packed(to, target.label, len(packages), _write_whole(to, write_to))


def _own_file(bundle: Path, path: str) -> bytes:
    if odd := records.odd_part(bundle, path):
        raise InputError(
            f"{bundle / odd} is a link or a special file, and a pack takes only the bundle's own",
            hint="put a copy of the file in its place"
            if path == MANIFEST
            else f"remove it, then run `{command_for('make', bundle)}`",
        )
    if (content := records.read_file(bundle, path)) is None:
        raise InputError(f"{bundle} has lost {path}", hint=f"envgen make --out {quoted(bundle)}")
    return content


def _write_whole(to: Path, fill: Callable[[IO[bytes]], None]) -> int:
    """Returns its size. Each run has its own draft, so the name only ever holds a whole pack."""
    to.parent.mkdir(parents=True, exist_ok=True)
    start = f".{to.name}.envgen-part"
    draft = to.with_name(f"{start}-{secrets.token_hex(4)}")
    with exclusive(to, patience=3600):
        # What a killed run left.
        for left in to.parent.glob(f"{glob.escape(start)}*"):
            left.unlink(missing_ok=True)
        try:
            with draft.open("xb") as opened:
                fill(opened)
                opened.flush()
                os.fsync(opened.fileno())
            written = draft.stat().st_size
            draft.replace(to)
        finally:
            draft.unlink(missing_ok=True)
    return written


def _unpackable(target: LockedTarget) -> list[str]:
    """One that is plain Python builds offline, with the pack's own setuptools."""
    plain = package_facts().plain_source if "setuptools" in target.lock.pip_versions else ()
    as_locked = (package for package in target.lock.pip if not packs.is_built(package))
    sources = (p.name for p in as_locked if not p.files[0].name.endswith(".whl"))
    return [name for name in sources if name not in plain]


def _one_target(record: Record, label: str | None) -> LockedTarget:
    if label or len(record.targets) == 1:
        return named_target(record, label) if label else record.targets[0]
    labels = [str(target.label) for target in record.targets]
    raise InputError(
        f"a pack holds one target, and this bundle has {listing(labels)}",
        hint=f"choose one: --target {labels[0]}",
    )


def _fetched(
    bundle: Path, target: LockedTarget, network: Network, reporter: Reporter
) -> dict[Member, Path]:
    stop, cache = threading.Event(), cache_folder("downloads")
    jobs: dict[Member, Callable[[], Path]] = {}
    for member in map(packs.conda_member, target.lock.conda):
        jobs[member] = partial(_conda_file, member, target.lock, network, stop.is_set)
    for package in filterfalse(packs.is_built, target.lock.pip):
        jobs[packs.pip_member(package)] = partial(
            locked_file, package, network, bundle, stop.is_set
        )
    missing = sum(member.size for member in jobs if not _cached(member).exists())
    preflight.require_space(cache, missing, "point ENVGEN_CACHE_DIR at another disk")
    reporter.step(f"Fetching {len(jobs)} packages, with {size(missing)} still to download")
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        running = {pool.submit(job): member for member, job in jobs.items()}
        done: dict[Member, Path] = {}
        try:
            for future in as_completed(running):
                done[running[future]] = future.result()
                reporter.progress(len(done), len(jobs))
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
    return {member: done[member] for member in jobs}


def _cached(member: Member) -> Path:
    return cached_at(PipFile(member.path.rpartition("/")[2], member.digest, member.size))


def _conda_file(
    member: Member, lock: Lock, network: Network, is_stopped: Callable[[], bool]
) -> Path:
    """The user's own mirror comes before the address that the bundle was locked with."""
    channel = (network.channel or lock.channel).rstrip("/")
    channel = channel if "://" in channel else Path(channel).absolute().as_uri()
    address = channel + member.path.removeprefix("conda")
    job = Download(_cached(member), lambda: address, member.matches, is_conda=True)
    download(job, network, is_stopped)
    return job.place


def _built(
    bundle: Path, target: LockedTarget, work: Path, network: Network, reporter: Reporter
) -> dict[Member, Path]:
    wheels = {}
    for package in filter(packs.is_built, target.lock.pip):
        reporter.step(f"Building {package.name}")
        (folder := work / package.name).mkdir()
        try:
            source = _source_of(package, bundle, folder, network)
            wheel = build_wheel(package, source, target, folder, network)
        except (NoFitError, ToolError) as error:
            if not packs.is_editable(package):
                raise
            reporter.warning(
                f"{error.message}. The pack leaves it out, so take its folder "
                "to the other machine, and install the pack beside it."
            )
        else:
            wheels[packs.built_member(package, wheel)] = wheel
    return wheels


def _source_of(package: PipPackage, bundle: Path, work: Path, network: Network) -> Path:
    if package.files:
        return locked_file(package, network, bundle)
    if isinstance(package.source, FromGit):
        # The whole repository, since a package may take its version from the tags.
        top = checkout(replace(package.source, subdirectory=None), package.commit or "", network)
        copy = shutil.copytree(top, work / "repository", symlinks=True)
        return copy / (package.source.subdirectory or "")
    assert isinstance(package.source, FromPath)
    if not (folder := path_of(package.source, bundle)).is_dir():
        raise InputError(
            f"{package.name} comes from {folder}, which does not exist",
            hint="make the pack where the whole project is",
        )
    return folder
