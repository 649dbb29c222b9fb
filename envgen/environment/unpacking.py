"""Install from a pack, with no network."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from envgen.base.folders import hide_from_git, remove_tree
from envgen.base.network import Network
from envgen.bundle import pack as packs
from envgen.bundle import record as records
from envgen.bundle import write
from envgen.bundle.finding import RECORD
from envgen.bundle.pack import Pack
from envgen.environment import preflight
from envgen.environment.building import Installed
from envgen.environment.installing import install
from envgen.environment.options import EnvironmentOptions
from envgen.environment.place import Place
from envgen.environment.supply import Supply
from envgen.errors import InputError
from envgen.hardware.gpu import Machine
from envgen.report import Reporter
from envgen.target.manifest import FILE_NAME as MANIFEST
from envgen.target.manifest import parse_manifest


def install_pack(
    file: Path,
    bundle: Path,
    reporter: Reporter,
    *,
    prefix: Path | None,
    label: str | None,
    venv: bool,
    force: bool,
    allow_cpu: bool,
) -> Installed:
    """Its bundle goes into the folder `bundle`, which the other commands then find."""
    reporter.step(f"Checking {file}")
    pack = packs.read_pack(file)
    if label not in (None, pack.target.label):
        raise InputError(f"{file} does not hold a target {label}", hint="leave out --target")
    preflight.pick_target([pack.target], Machine())
    _unpack_bundle(pack, bundle, reporter)
    options = EnvironmentOptions(prefix, venv, pack.target.label)
    source = partial(_from_the_pack, pack)
    return install(bundle, options, reporter, force=force, allow_cpu=allow_cpu, source=source)


def _unpack_bundle(pack: Pack, bundle: Path, reporter: Reporter) -> None:
    write.recover(bundle, reporter)
    files = dict(pack.files)
    manifest = files.pop(MANIFEST).decode("utf-8-sig", "replace").replace("\r\n", "\n")
    parse_manifest(manifest, f"{pack.file}: {MANIFEST}")
    name = RECORD
    if records.file_digest(bundle, name) == records.digest(name, files[name]):
        return
    if os.path.lexists(bundle / MANIFEST) or os.path.lexists(bundle / name):
        raise InputError(
            f"{bundle} holds another bundle than {pack.file} does",
            hint=f"move {bundle} away, or unpack into another folder with --out",
        )
    write.write_bundle(bundle, files, manifest, None, reporter)
    reporter.notice(f"Its bundle is now in {bundle}.")


@contextmanager
def _from_the_pack(pack: Pack, place: Place, reporter: Reporter) -> Iterator[Supply]:
    """Beside the environment, since a cluster's temporary folder and home are often small."""
    work = place.prefix.with_name(f".{place.prefix.name}.envgen-unpacked")
    packed, on_disk = preflight.sizes(place.target.lock, venv=False)
    preflight.require_space(work, packed + on_disk, "choose another disk with --prefix")
    reporter.step("Unpacking its packages")
    try:
        hide_from_git(work)
        packs.unpack_packages(pack, work)
        network = Network(
            no_index=True,
            find_links=((work / "pip").as_uri(),),
            channel=(work / "conda").as_uri(),
            uv_cache=str(work / "uv"),
            conda_cache=str(work / "rattler"),
            offline=True,
        )
        own = {package.name for package in pack.target.lock.pip if not package.is_from_usual_index}
        wheels = (member for member in pack.members if not member.path.startswith("conda/"))
        yield Supply(network, {m.package: work / m.path for m in wheels if m.package in own})
    finally:
        remove_tree(work)
