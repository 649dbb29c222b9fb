"""Combine envgen.yml, options, adopted files and what this machine tells."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from envgen import frontends
from envgen.base.textfile import read_text
from envgen.base.wording import listing
from envgen.bundle.record import Record
from envgen.catalog.cuda import cuda_releases
from envgen.catalog.load import load_catalog
from envgen.catalog.platforms import platform_of
from envgen.catalog.stacks import TENSORFLOW, TENSORFLOW_ON_GPU, Line
from envgen.catalog.systems import systems
from envgen.errors import InputError, NoFitError
from envgen.hardware import host
from envgen.hardware.gpu import Machine
from envgen.hardware.refusals import own_route
from envgen.hardware.smi import parse_report
from envgen.project.adoption import Adoption
from envgen.report import Reporter
from envgen.resolve.adopting import Fit, TargetLayers, adopted, announce
from envgen.target import values
from envgen.target.manifest import Manifest, with_keys
from envgen.target.options import Target
from envgen.target.osnames import LABELS, System, parse_os
from envgen.target.spec import validate_target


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

    def manifest(self, adoption: Adoption | None = None) -> Manifest:
        """envgen.yml as it would be with this adoption in place of its own."""
        adoption = adoption or self.adoption or Adoption()
        return with_keys(self.saved, adoption.target.updated(self.given), self.request.label)

    def settle(self, reporter: Reporter, fitted: Adoption | None = None) -> Manifest:
        """Tell the user what became of the project, or refuse it under --strict."""
        if adoption := fitted or self.adoption:
            announce(adoption, reporter, strict=self.request.strict)
        return self.manifest(adoption)


def declare(
    saved: Manifest | None, request: Request, reporter: Reporter, fit: Fit | None = None
) -> Manifest:
    read = read_request(saved, request, reporter)
    if fit and read.adoption and read.layers:
        return read.settle(reporter, fit(read.adoption, read.layers))
    return read.settle(reporter)


def read_request(
    saved: Manifest | None,
    request: Request,
    reporter: Reporter,
    bundle: Path | None = None,
    record: Record | None = None,
) -> Declaration:
    """No index is asked. The record tells what an earlier --from wrote into envgen.yml."""
    manifest, label, given = saved or Manifest(), request.label, request.target
    validate_target(given)
    machine = read_machine(request.from_smi) if request.from_smi else None
    if machine:
        given = Target(gpu=gpu_names(machine), os=machine.os, driver=machine.driver).updated(given)
    _check_destination(manifest, given, label)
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
    if not request.from_files:
        return Declaration(request, manifest, given)
    layers = _layers(manifest, given, label)
    return Declaration(
        request, manifest, given, adopted(request.from_files, layers, reporter), layers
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
        if manifest.common.gpu and not manifest.named:
            raise InputError(
                "envgen.yml declares a single target, which --target would replace",
                hint="first move its gpu and os under targets:, with a name of their own",
            )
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
