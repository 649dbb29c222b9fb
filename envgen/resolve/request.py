"""Combine envgen.yml, options, adopted files and what this machine tells."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from envgen import frontends
from envgen.base.textfile import read_text
from envgen.base.wording import listing
from envgen.bundle.adopted import Adopted
from envgen.bundle.finding import DEFAULT_BUNDLE
from envgen.bundle.record import Record
from envgen.catalog.cuda import cuda_releases
from envgen.catalog.load import load_catalog
from envgen.catalog.packages import package_facts
from envgen.catalog.platforms import platform_of
from envgen.catalog.stacks import TENSORFLOW, TENSORFLOW_ON_GPU, Line
from envgen.catalog.systems import systems
from envgen.errors import InputError, NoFitError
from envgen.hardware import host
from envgen.hardware.gpu import Machine
from envgen.hardware.refusals import own_route
from envgen.hardware.smi import parse_report
from envgen.project.adoption import Adoption
from envgen.project.announcing import announce
from envgen.project.facts import OptionalList
from envgen.project.merging import name_on_pip
from envgen.report import Reporter
from envgen.resolve.readopting import Earlier, as_json, described, earlier
from envgen.resolve.targetlayers import TargetLayers
from envgen.target import values
from envgen.target.dependency import FromIndex, parse_dependency
from envgen.target.manifest import FIRST_TARGET, Manifest, as_team, with_keys, without_packages
from envgen.target.options import Target
from envgen.target.osnames import LABELS, System, parse_os
from envgen.target.spec import validate_target

if TYPE_CHECKING:
    from envgen.resolve.inference.packages import OpenIndex


@dataclass(frozen=True)
class Request:
    """What one run is told, on top of envgen.yml."""

    target: Target = field(default_factory=Target)
    # The entry under `targets:` that the options are for.
    label: str | None = None
    from_smi: Path | None = None
    from_files: Sequence[Path] = ()
    # Refuse a project whose pins cannot hold, in place of loosening them.
    strict: bool = False
    # The project's optional lists to take too.
    extras: Sequence[str] = ()
    groups: Sequence[str] = ()


@dataclass(frozen=True)
class Declaration:
    """A request that has been read. An adopted project is not yet fitted to the indexes."""

    request: Request
    # envgen.yml, before the project's keys and the options go in.
    saved: Manifest
    # The options, with what this machine tells.
    given: Target
    # Both are None without --from.
    adoption: Adoption | None = None
    layers: TargetLayers | None = None
    # What the bundle's record says of earlier adoptions, and will say of this one's files.
    recorded: tuple[Adopted, ...] = ()
    described: Adopted = field(default_factory=Adopted)
    earlier: Earlier = field(default_factory=Earlier)

    def manifest(self, adoption: Adoption | None = None) -> Manifest:
        """envgen.yml as it would be with this adoption in place of its own."""
        adoption = adoption or self.adoption or Adoption()
        target, label = adoption.target.updated(self.given), self.request.label
        written, now = self.earlier.written, target.declared()
        manifest = self.saved
        if stale := {*written.add} - {*target.add}:
            manifest = without_packages(manifest, label, stale)
        gone = [key for key in written.declared() if key != "add" and key not in now]
        if written.indexes and written.indexes != target.indexes:
            gone.append("indexes")
        if gone:
            manifest = with_keys(manifest, Target(), label, list(dict.fromkeys(gone)))
        return with_keys(manifest, target, label)

    def adopted(self, fitted: Adoption | None = None) -> tuple[Adopted, ...]:
        """For the bundle's record."""
        adoption = fitted or self.adoption
        if not adoption or not self.layers:
            return self.recorded
        had = as_json(self.layers.saved)
        keys = {
            key: value for key, value in as_json(adoption.keys).items() if had.get(key) != value
        }
        add = tuple(text for text in adoption.target.add if text not in self.layers.saved.add)
        now = replace(self.described, add=add, keys=keys, uses=adoption.uses)
        others = (each for each in self.recorded if each not in (*self.earlier.replaced, now))
        return (*others, now)

    def settle(self, reporter: Reporter, fitted: Adoption | None = None) -> Manifest:
        """Tell the user what became of the project, or refuse it under --strict."""
        if adoption := fitted or self.adoption:
            announce(adoption, reporter, strict=self.request.strict)
        return self.manifest(adoption)


def read_request(
    saved: Manifest | None,
    request: Request,
    reporter: Reporter,
    bundle: Path | None = None,
    record: Record | None = None,
    index: OpenIndex | None = None,
) -> Declaration:
    """The record tells what an earlier --from wrote into envgen.yml.

    The index is asked only about a project's unfamiliar imports.
    """
    manifest, label, given = saved or Manifest(), request.label, request.target
    _check_request(request)
    machine = read_machine(request.from_smi) if request.from_smi else None
    if machine:
        given = Target(gpu=gpu_names(machine), os=machine.os, driver=machine.driver).updated(given)
    _check_destination(manifest, given, label)
    if label and manifest.common.gpu and not manifest.named:
        manifest, folder = as_team(manifest), (bundle or Path(DEFAULT_BUNDLE)) / FIRST_TARGET
        reporter.notice(
            f"The bundle becomes a team's. Its first machine is now the target {FIRST_TARGET}, "
            f"with its files in {folder}."
        )
    current = manifest.common.updated(manifest.named.get(label or "", Target()))
    outdated = []
    if given.os and current.os and not given.glibc and _is_another_system(given.os, current.os):
        # The saved glibc described the old system. One that all targets share must be overridden.
        if label and manifest.common.glibc:
            given = replace(given, glibc=parse_os(given.os).glibc or manifest.format.glibc)
        else:
            outdated.append("glibc")
    if label or not manifest.named:
        given = _detected(current.updated(given), reporter).updated(given)
    system = parse_os(given.os or current.os or "linux")
    if machine:
        given = _with_driver_of(machine, system, given)
        keys = {"gpu": listing(gpu_names(machine)), "os": machine.os, "driver": given.driver}
        taken = [f"{key}: {value}".removeprefix("gpu: ") for key, value in keys.items() if value]
        reporter.notice(f"Taking {listing(taken)} from {request.from_smi}.")
    if saved is None:
        given = _with_todays_glibc(given, manifest)
    if outdated:
        manifest = with_keys(manifest, Target(), label, outdated)
    given = given.updated(frontends.detect(current.updated(given), reporter))
    targets = with_keys(manifest, given, label).targets().values()
    for text in dict.fromkeys(target.os for target in targets):
        _warn_of_unread_words(text or "linux", reporter)
    read = Declaration(request, manifest, given, recorded=record.adopted if record else ())
    if not request.from_files:
        return read
    return _with_project(read, bundle or Path(DEFAULT_BUNDLE), index)


def _with_project(read: Declaration, bundle: Path, index: OpenIndex | None) -> Declaration:
    # The readers of projects are many, and only --from needs them.
    from envgen.resolve.adopting import read_project, settled

    request, label = read.request, read.request.label
    layers = _layers(read.saved, read.given, label)
    wanted = [OptionalList("extra", name) for name in request.extras]
    wanted += [OptionalList("group", name) for name in request.groups]
    adoption = read_project(request.from_files, wanted, layers, bundle)
    now = described(bundle, label, request.from_files, adoption.files)
    now = replace(now, extras=tuple(request.extras), groups=tuple(request.groups))
    before = earlier(now, read.recorded, layers.saved)
    # Another file's pin of a package is not the user's own either.
    names = set(map(name_on_pip, adoption.dependencies)) - {""}
    rivals = [t for t in before.from_others if name_on_pip(parse_dependency(t)) in names]
    before = replace(before, written=before.written.updated(Target(add=rivals)))
    given = before.overruled.updated(layers.given)
    layers = replace(layers, saved=before.removed_from(layers.saved), given=given)
    adoption = settled(
        before.carried_into(adoption), request.from_files, layers, before.overruled, index
    )
    return replace(read, adoption=adoption, layers=layers, described=now, earlier=before)


def _check_request(request: Request) -> None:
    validate_target(request.target)
    if (request.extras or request.groups) and not request.from_files:
        raise InputError("--extra and --group choose among a project's lists", hint="add --from .")
    refuse_stand_ins(request.target)


def refuse_stand_ins(target: Target) -> None:
    for each in map(parse_dependency, target.add):
        meant = package_facts().stand_ins.get(each.name)
        if meant and each.source == FromIndex():
            raise InputError(
                f"{each.name} on the package index holds nothing, and refuses to install",
                hint=f"add {meant} instead",
            )


def _is_another_system(new: str, old: str) -> bool:
    """Plain "linux" says nothing new of a Linux."""
    names = [re.sub(r"\W", "", text).lower() for text in (new, old)]
    return names[0] != names[1] and not (names[0] == "linux" and parse_os(old).os == "linux")


def _warn_of_unread_words(text: str, reporter: Reporter) -> None:
    system = parse_os(text)
    if system.unread:
        is_open = system.os in ("linux", "wsl") and not system.glibc
        advice = " If its C library is old, give that with --glibc." if is_open else ""
        words = listing(map(repr, system.unread))
        reporter.warning(
            f"In {text!r}, {words} was not understood. Taking {LABELS[system.os]}.{advice}"
        )


def _with_driver_of(machine: Machine, system: System, target: Target) -> Target:
    """deviceQuery gives only the driver's CUDA, so count on the driver that came with it."""
    cuda = cuda_releases().get(machine.cuda_ceiling or "")
    return (
        replace(target, driver=cuda.shipped_driver(system.os))
        if cuda and not target.driver
        else target
    )


def _with_todays_glibc(target: Target, manifest: Manifest) -> Target:
    """A format's default never moves, so a new file states the one that has."""
    system, glibc = parse_os(target.os or "linux"), systems().default_glibc
    left_open = system.os in ("linux", "wsl") and not (target.glibc or system.glibc)
    return replace(target, glibc=glibc) if left_open and glibc != manifest.format.glibc else target


def _check_destination(manifest: Manifest, given: Target, label: str | None) -> None:
    if label:
        values.name(label)
        return
    for key in given.declared():
        owners = [name for name, target in manifest.named.items() if key in target.declared()]
        if owners and key != "add":
            raise InputError(
                f"--{key} would not reach {listing(owners)}, which envgen.yml gives their own",
                hint=f"say which target it is for: --target {owners[0]}",
            )


def _detected(target: Target, reporter: Reporter) -> Target:
    """Whichever of the GPU and the system the target leaves open."""
    found = Target()
    if not target.gpu:
        found = Target(gpu=gpu_names(read_machine(None)))
        reporter.notice(f"Found {listing(found.gpu)} in this machine.")
    if target.os:
        return found
    gpus = [gpu for name in target.gpu or found.gpu if (gpu := values.gpu(name))]
    if gpus and all(gpu.kind == "apple" for gpu in gpus):
        return replace(found, os="macos")
    os, arch = host.host_os(), host.host_arch()
    unusual = not target.arch and (os != "macos" or not gpus) and arch != platform_of(os).arch
    line = Line(values.backend(target.backend or TENSORFLOW), on_cpu=not gpus)
    if unusual and line == TENSORFLOW_ON_GPU and not load_catalog().serves(os, arch):
        raise NoFitError(
            "this machine has an Arm processor, and TensorFlow's builds for Arm have no CUDA",
            hint="add --backend torch or --backend jax, or use --gpu none. "
            "To make a bundle for another machine, give --gpu and --os",
        )
    reporter.notice(f"Taking this machine's system, {LABELS[os]}. --os names another.")
    named = f"{os} {arch}" if unusual else os
    return replace(found, os=named, glibc=target.glibc or host.host_glibc())


def read_machine(report: Path | None) -> Machine:
    """The machine in a pasted report, or this one."""
    if report:
        return parse_report(read_text(report))
    machine = host.detect()
    if not machine.gpus:
        raise InputError(
            "found no NVIDIA GPU in this machine",
            details=[*filter(None, [machine.problem]), *map(own_route, host.other_makers())],
            hint='name the card, as in --gpu "Quadro T1000", or use --from-smi FILE. '
            "To compute on the CPU, use --gpu none",
        )
    return machine


def gpu_names(machine: Machine) -> tuple[str, ...]:
    return tuple(dict.fromkeys(gpu.name for gpu in machine.gpus))


def _layers(manifest: Manifest, given: Target, label: str | None) -> TargetLayers:
    saved = manifest.common
    if label:
        saved = saved.updated(manifest.named.get(label, Target()))
    elif manifest.named:
        # What a team shares is fitted to its first target, whose own keys come first.
        label, own = next(iter(manifest.named.items()))
        given = given.updated(own)
    return TargetLayers(saved, given, label, manifest.format)
