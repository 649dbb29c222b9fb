"""`envgen install` and `envgen uninstall`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from envgen.base import prefix as layout
from envgen.base.folders import cache_folder
from envgen.base.locks import exclusive
from envgen.base.network import Network, read_network
from envgen.base.wording import listing, quoted, size
from envgen.bundle import write
from envgen.bundle.finding import DEFAULT_BUNDLE, command_for, naming_in_hints
from envgen.bundle.knownbad import bad_pin_findings
from envgen.bundle.open import current_record, named_target, open_bundle
from envgen.bundle.receipt import read_receipt
from envgen.bundle.record import LockedTarget
from envgen.environment import place as environments
from envgen.environment import preflight, registry, replacement
from envgen.environment.build import build_conda, build_venv
from envgen.environment.connect import connections, disconnect
from envgen.environment.drift import unlocked_packages
from envgen.environment.location import Location, locate, require_habitable, set_listed
from envgen.environment.moving import require_unused
from envgen.environment.ownership import contents_of
from envgen.environment.place import EnvironmentOptions, Place
from envgen.environment.registry import write_receipt
from envgen.environment.smoke import run_smoke_test
from envgen.errors import InputError
from envgen.findings import Finding
from envgen.hardware import host
from envgen.hardware.gpu import Machine
from envgen.report import Reporter
from envgen.target.values import CONDA_PREFIX

_MOST_NAMED = 10


@dataclass(frozen=True)
class Installed:
    prefix: Path
    target: str | None
    activate: str | None
    # The smoke test's report.
    smoke_test: dict[str, Any]
    # True when the new environment failed its test and the old one was put back.
    restored: bool = False
    findings: tuple[Finding, ...] = ()
    bundle: Path = Path(DEFAULT_BUNDLE)

    @property
    def ok(self) -> bool:
        return bool(self.smoke_test["ok"])

    @property
    def python(self) -> Path:
        return layout.python_of(self.prefix)

    def to_json(self) -> dict[str, Any]:
        return {
            **self.smoke_test,
            "prefix": str(self.prefix),
            "python": str(self.python),
            "target": self.target,
            "activate": self.activate,
            "restored": self.restored,
            "findings": [finding.to_json() for finding in self.findings],
        }


class NotGood(Exception):
    """Leaves `replacing` or `amending`, so that the old environment comes back."""


# Gives the settings that reach the packages, for as long as the install takes.
Source = Callable[[Place, Reporter], AbstractContextManager[Network]]


@contextmanager
def from_the_indexes(place: Place, reporter: Reporter) -> Iterator[Network]:
    move_caches = "point ENVGEN_CACHE_DIR and UV_CACHE_DIR at another disk"
    download, _ = preflight.sizes(place.target.lock, venv=False)
    preflight.require_space(cache_folder("conda"), download, move_caches)
    yield read_network()


def install_bundle(
    bundle: Path,
    reporter: Reporter,
    *,
    prefix: Path | None = None,
    label: str | None = None,
    venv: bool = False,
    force: bool = False,
    allow_cpu: bool = False,
    source: Source = from_the_indexes,
) -> Installed:
    write.recover(bundle, reporter)
    _, record = current_record(bundle, reporter)
    for finding in bad_pin_findings(bundle, record):
        reporter.warning(f"{finding.evidence}: {finding.cause}.")
    machine = host.detect()
    known = environments.remembered(bundle, record, EnvironmentOptions(prefix, venv, label))
    if known and known.chosen and not prefix:
        prefix, venv, label = known.prefix, known.is_venv, known.target.label
    target = preflight.pick_target(
        [named_target(record, label)] if label else record.targets, machine
    )
    if not label and not target.summary.cards and any(t.summary.cards for t in record.targets):
        reporter.notice(
            f"No target with a GPU fits this machine, so this is {target.label}, which uses the "
            "CPU. --target names another."
        )
    require_room_for_conda(target, venv=venv)
    location = locate(target.spec.name, prefix, venv=venv)
    place = Place(target, location.prefix, chosen=prefix is not None)
    require_habitable(location.prefix, venv=venv)
    with exclusive(location.prefix, patience=1):
        replacement.recover(location.prefix, reporter)
        environments.claim(bundle, place, reporter, force=force)
        _require_replaceable(bundle, place, force=force)
        installed = build(bundle, place, machine, reporter, source, venv=venv, allow_cpu=allow_cpu)
    return installed if installed.restored else replace(installed, activate=location.activate)


def build(
    bundle: Path,
    place: Place,
    machine: Machine,
    reporter: Reporter,
    source: Source = from_the_indexes,
    *,
    venv: bool,
    allow_cpu: bool,
) -> Installed:
    """In the place of whatever environment is there. The caller holds the place's lock."""
    target, prefix = place.target, place.prefix
    folder, replaces = target.folder(bundle).resolve(), replacement.is_occupied(prefix)
    if replaces:
        for loss in _losses(bundle, target, prefix):
            reporter.warning(loss)
        _tell_of_users_files(prefix, reporter)
        # R loads Python's library, and the others its program.
        pythons = (*prefix.glob("python*.*"), *prefix.glob("Scripts/python*.exe"))
        require_unused(prefix, (path.relative_to(prefix).as_posix() for path in pythons))
    _preflight(bundle, target, machine, prefix, reporter, venv=venv, allow_cpu=allow_cpu)
    environments.remember(bundle, place)
    try:
        with (
            naming_in_hints(bundle),
            source(place, reporter) as network,
            connections(folder, prefix, reporter) as connect,
            replacement.replacing(prefix, reporter) as built,
        ):
            (build_venv if venv else build_conda)(target, folder, prefix, network, reporter)
            built()
            write_receipt(
                prefix, environments.receipt_for(bundle, folder, place, allow_cpu=allow_cpu)
            )
            connect()
            report, findings = run_test(
                bundle, folder, prefix, reporter, *["--allow-cpu"] * allow_cpu
            )
            if replaces and not report["ok"]:
                raise NotGood
    except NotGood:
        return Installed(prefix, target.label, None, report, True, findings, bundle)
    set_listed(prefix, listed=not venv)
    return Installed(prefix, target.label, None, report, False, findings, bundle)


def require_room_for_conda(target: LockedTarget, *, venv: bool) -> None:
    if venv and target.summary.needs_conda:
        raise InputError(
            "a venv cannot hold this bundle: part of it comes from conda-forge",
            hint="leave out --venv, and give a new --prefix if it had one; "
            "envgen needs no conda to make a conda environment",
        )


def uninstall_bundle(
    bundle: Path,
    reporter: Reporter,
    *,
    prefix: Path | None = None,
    label: str | None = None,
    venv: bool = False,
) -> Path:
    """Returns the prefix that was removed."""
    location = locate("", prefix, venv=venv) if prefix else _own_place(bundle, label, venv=venv)
    with exclusive(location.prefix, patience=1):
        replacement.recover(location.prefix, reporter)
        if not location.prefix.exists():
            raise InputError(
                f"there is no environment at {location.prefix}",
                hint="give the --prefix or --venv that it was installed with",
            )
        replacement.require_removable(location.prefix, bundle)
        if not environments.is_from_a_bundle(location.prefix, bundle):
            raise InputError(
                f"{location.prefix} was not made from a bundle, so envgen will not delete it",
                hint="remove it with the tool that made it",
            )
        disconnect(location.prefix, reporter)
        with replacement.replacing(location.prefix, reporter):
            set_listed(location.prefix, listed=False)
        registry.forget(location.prefix)
        _tell_of_users_files(location.prefix, reporter)
    return location.prefix


def _own_place(bundle: Path, label: str | None, *, venv: bool) -> Location:
    """The one under its name, or else the one that --prefix once gave it."""
    record = open_bundle(bundle)[1]
    known = environments.remembered(bundle, record, EnvironmentOptions(None, venv, label))
    target = known.target if known else environments.target_for(record, label)
    named = locate(target.spec.name, None, venv=venv)
    owner = registry.other_owner(named.prefix, bundle)
    if known and (owner or not named.prefix.exists()):
        return Location(known.prefix, None)
    if owner:
        raise InputError(
            f"the environment at {named.prefix} belongs to another bundle, {owner}",
            hint=f"to remove it all the same: envgen uninstall --prefix {quoted(named.prefix)}",
        )
    return named


def _require_replaceable(bundle: Path, place: Place, *, force: bool) -> None:
    if not replacement.is_occupied(place.prefix):
        return
    replacement.require_removable(place.prefix, bundle)
    if force:
        return
    hint = "--force replaces it, once the new one works; --prefix chooses another folder"
    if environments.is_from_a_bundle(place.prefix, bundle):
        where = f" --prefix {quoted(place.prefix)}" * place.chosen
        hint = f"`{command_for('sync', bundle)}{where}` changes only what differs; {hint}"
    raise InputError(
        f"an environment already exists at {place.prefix}",
        details=_losses(bundle, place.target, place.prefix),
        hint=hint,
    )


def _losses(bundle: Path, target: LockedTarget, prefix: Path) -> list[str]:
    receipt = read_receipt(prefix)
    once = [*receipt.pip, *(CONDA_PREFIX + name for name in receipt.conda)] if receipt else []
    dropped = [name for name in unlocked_packages(target.lock, prefix) if name not in once]
    return [
        f"The new environment will not have {listing(dropped)}. "
        f"To keep a package, first run: {command_for('make', bundle, '--add', quoted(first))}"
        for first in dropped[:1]
    ]


def _tell_of_users_files(prefix: Path, reporter: Reporter) -> None:
    if own := contents_of(prefix).users:
        shown = [*own[:_MOST_NAMED], *[f"{len(own) - _MOST_NAMED} more"] * (len(own) > _MOST_NAMED)]
        reporter.notice(f"No package owns these, so they stay in {prefix}: {listing(shown)}.")


def _preflight(
    bundle: Path,
    target: LockedTarget,
    machine: Machine,
    prefix: Path,
    reporter: Reporter,
    *,
    venv: bool,
    allow_cpu: bool,
) -> None:
    if problem := preflight.gpu_problem(target, machine, bundle):
        if not allow_cpu:
            raise problem
        reporter.warning(f"{problem.message[0].upper()}{problem.message[1:]}.")
    if (needed := preflight.needed_driver(target)) and not machine.gpus:
        reporter.notice(
            f"If this is a cluster's login node: the GPU nodes need NVIDIA driver {needed} or "
            "later. `nvidia-smi`, in a job there, shows theirs."
        )
    for warning in preflight.warnings(target, machine, prefix, bundle, venv=venv):
        reporter.warning(warning)
    download, on_disk = preflight.sizes(target.lock, venv=venv)
    preflight.require_space(prefix, on_disk, "choose another disk with --prefix")
    what = f"target {target.label}" if target.label else target.spec.name
    reporter.notice(
        f"Installing {what} in {prefix}: {size(download)} to download or unpack, "
        f"about {size(on_disk)} on disk."
    )


def run_test(
    bundle: Path, folder: Path, prefix: Path, reporter: Reporter, *options: str
) -> tuple[dict[str, Any], tuple[Finding, ...]]:
    reporter.step("Running the smoke test, which trains a small model")
    # A lock on trial is outside the bundle that its cures must name.
    named = {"ENVGEN_SMOKE_BUNDLE": str(bundle.resolve())}
    report = run_smoke_test(folder, prefix, *options, env=named, progress=reporter.shows_progress)
    if report["ok"]:
        return report, ()
    from envgen.doctor.diagnosis import diagnose_smoke_report

    return report, tuple(diagnose_smoke_report(report, layout.python_of(prefix)))
