"""`envgen sync`."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from envgen.base import prefix as layout
from envgen.base.installed import pip_packages
from envgen.base.locks import exclusive
from envgen.base.network import read_network
from envgen.base.wording import listing, quoted
from envgen.bundle import write
from envgen.bundle.changes import Change
from envgen.bundle.finding import command_for, naming_in_hints
from envgen.bundle.open import current_record
from envgen.bundle.receipt import RECEIPT, Receipt, read_receipt
from envgen.bundle.record import LockedTarget, Record
from envgen.commands import install as installing
from envgen.environment import place as environments
from envgen.environment import preflight, registry, replacement
from envgen.environment.amendment import Amendment, amending, inside
from envgen.environment.connect import connections
from envgen.environment.difference import Difference, Key, difference, has_its_python
from envgen.environment.needs import declared_by, needers
from envgen.environment.pinned import PINNED, write_pinned
from envgen.environment.place import EnvironmentOptions, Place
from envgen.environment.staging import run_link_scripts, stage_conda, stage_pip
from envgen.errors import InputError
from envgen.findings import Finding
from envgen.hardware import host
from envgen.report import Reporter

# All that a package can affect when neither the stack nor a front end needs it.
_LIGHT_STAGES = "interpreter,versions,hook,import,packages"


@dataclass(frozen=True)
class Synced:
    prefix: Path
    target: str | None
    # How its packages changed. A repaired one has the same old and new version.
    changes: tuple[Change, ...] = ()
    # Packages that were installed by hand, and are still there.
    kept: tuple[str, ...] = ()
    # The smoke test's report. None when nothing had to change.
    smoke_test: dict[str, Any] | None = None
    rebuilt: bool = False
    # True when the changed environment failed its test, and is back as it was.
    restored: bool = False
    findings: tuple[Finding, ...] = ()

    @property
    def ok(self) -> bool:
        return self.smoke_test is None or bool(self.smoke_test["ok"])

    def to_json(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "prefix": str(self.prefix),
            "target": self.target,
            "changes": [change.to_json() for change in self.changes],
            "kept": list(self.kept),
            "smoke_test": self.smoke_test,
            "rebuilt": self.rebuilt,
            "restored": self.restored,
            "findings": [finding.to_json() for finding in self.findings],
        }


@dataclass(frozen=True)
class Job:
    bundle: Path
    record: Record
    place: Place
    # The target's generated files. For a lock that is still on trial, they are not in the bundle.
    folder: Path
    exact: bool = False
    allow_cpu: bool = False
    # What the lock held before, for an environment that has no receipt to say so.
    before: LockedTarget | None = None


def sync_bundle(
    bundle: Path,
    wish: EnvironmentOptions,
    reporter: Reporter,
    *,
    exact: bool,
    force: bool,
    allow_cpu: bool,
) -> Synced:
    write.recover(bundle, reporter)
    _, record = current_record(bundle, reporter)
    place = environments.find(bundle, record, wish)
    if not place.exists:
        raise environments.not_installed(bundle, place, wish)
    with exclusive(place.prefix, patience=1):
        prepare(bundle, place, wish, reporter, force=force)
        job = Job(bundle, record, place, place.target.folder(bundle).resolve(), exact, allow_cpu)
        return amend(job, reporter) if can_amend(place) else _rebuild(job, reporter)


def prepare(
    bundle: Path, place: Place, wish: EnvironmentOptions, reporter: Reporter, *, force: bool
) -> None:
    """Settle an interrupted change, and refuse an environment that is not this bundle's."""
    replacement.recover(place.prefix, reporter)
    if not place.exists:
        raise environments.not_installed(bundle, place, wish)
    environments.claim(bundle, place, reporter, force=force)
    replacement.require_removable(place.prefix, bundle)
    if not force and not environments.is_from_a_bundle(place.prefix, bundle):
        raise InputError(
            f"the environment at {place.prefix} was not made from a bundle",
            hint=f"give this one another name (`{environments.rename(bundle, place)}`), "
            "or add --force to take it over",
        )


def can_amend(place: Place) -> bool:
    """An environment that was moved holds its old path in many files."""
    receipt = read_receipt(place.prefix)
    is_in_place = receipt is None or Path(receipt.prefix) == place.prefix
    return is_in_place and has_its_python(place.target, place.prefix)


def _rebuild(job: Job, reporter: Reporter) -> Synced:
    place, receipt = job.place, read_receipt(job.place.prefix)
    installing.require_room_for_conda(place.target, venv=place.is_venv)
    reporter.notice(
        f"{place.prefix} needs a new Python {place.target.summary.python}, so it is rebuilt."
    )
    allow_cpu = job.allow_cpu or bool(receipt and receipt.allow_cpu)
    done = installing.build(
        job.bundle, place, host.detect(), reporter, venv=place.is_venv, allow_cpu=allow_cpu
    )
    if not done.restored:
        _advise_restart(place.target, reporter)
    return Synced(
        place.prefix, done.target, (), (), done.smoke_test, True, done.restored, done.findings
    )


def amend(
    job: Job, reporter: Reporter, commit: Callable[[Amendment], None] | None = None
) -> Synced:
    """`commit` runs once the changed environment has passed. If it raises, the change is undone."""
    place, prefix, target = job.place, job.place.prefix, job.place.target
    installing.require_room_for_conda(target, venv=place.is_venv)
    old = read_receipt(prefix)
    found = difference(job.record, target, prefix, _once_locked(job, old), exact=job.exact)
    allow_cpu = job.allow_cpu or bool(old and old.allow_cpu)
    receipt = environments.receipt_for(job.bundle, job.folder, place, allow_cpu=allow_cpu)
    # A lock on trial is not yet where R's project is, and has the same front ends as the last.
    reconnects = not commit and receipt.connected != (old.connected if old else "")
    receipt = receipt._replace(connected=old.connected if old else "") if commit else receipt
    synced = Synced(prefix, target.label, found.changes, found.by_hand)
    environments.remember(job.bundle, place)
    _tell_of_own_packages(job.bundle, found, reporter)
    if not found.changes and not reconnects and not commit:
        with suppress(OSError):  # It may be its administrator's.
            registry.write_receipt(prefix, receipt)
        return synced
    with_cpu = _test_options(job, found, reporter, allow_cpu=allow_cpu)
    try:
        with (
            naming_in_hints(job.bundle),
            connections(job.folder, prefix, reporter) as connect,
            amending(prefix, reporter) as work,
        ):
            _swap(job, found, receipt, work, reporter)
            if reconnects:
                connect()
            light = [f"--only={_LIGHT_STAGES}"] * (not reconnects and _is_light(job, found))
            report, findings = installing.run_test(
                job.bundle, job.folder, prefix, reporter, *with_cpu, *light
            )
            synced = replace(synced, smoke_test=report, findings=findings)
            if not report["ok"]:
                raise installing.NotGood
            if commit:
                commit(work)
    except installing.NotGood:
        return replace(synced, restored=True)
    _advise_restart(target, reporter)
    return synced


def _once_locked(job: Job, receipt: Receipt | None) -> set[Key]:
    pip: Collection[str] = job.before.lock.pip_versions if job.before else ()
    conda: Collection[str] = job.before.lock.conda_versions if job.before else ()
    pip, conda = (receipt.pip, receipt.conda) if receipt else (pip, conda)
    return {*(("pip", name) for name in pip), *(("conda", name) for name in conda)}


def _tell_of_own_packages(bundle: Path, found: Difference, reporter: Reporter) -> None:
    if found.harmful:
        reporter.warning(f"Removing {listing(found.harmful)}, which overwrote locked packages.")
    if found.by_hand:
        reporter.notice(
            f"Keeping {listing(found.by_hand)}, installed by hand. To add one to the bundle, "
            f"run `{command_for('add', bundle, quoted(found.by_hand[0]))}`. "
            f"To remove them, run `{command_for('sync', bundle, '--exact')}`."
        )


def _test_options(job: Job, found: Difference, reporter: Reporter, *, allow_cpu: bool) -> list[str]:
    """A GPU that was out of reach before is no reason to refuse a change that leaves the stack."""
    target = job.place.target
    problem = preflight.gpu_problem(target, host.detect(), job.bundle)
    stack = {change.name for change in found.changes if change.old != change.new}
    if problem and not allow_cpu and target.summary.distribution in stack:
        raise problem
    if problem:
        reporter.warning(f"{problem.message[0].upper()}{problem.message[1:]}.")
    return ["--allow-cpu"] * bool(allow_cpu or problem)


def _swap(
    job: Job, found: Difference, receipt: Receipt, work: Amendment, reporter: Reporter
) -> None:
    target, prefix, network = job.place.target, job.place.prefix, read_network()
    if count := len(found.incoming):
        reporter.step(f"Installing {count} package{'s' * (count > 1)}")
    registry.write_receipt(work.work, receipt)
    incoming: dict[str, Path | None] = {RECEIPT: work.work / RECEIPT}
    incoming |= {PINNED: None} if layout.is_conda(prefix) and _changes_limits(target, found) else {}
    incoming |= stage_conda(found.names("conda"), target, work, network, reporter)
    incoming |= stage_pip(found.names("pip"), target, job.folder, work, network, reporter)
    staying = {path for held in found.staying for path in held.sizes}
    leaving = (file for held in found.outgoing for file in held.files if file not in staying)
    outgoing = {path for file in leaving if (path := inside(prefix, file))}
    work.swap(
        {*outgoing, RECEIPT},
        incoming,
        {path for path in incoming if str(prefix / path) in staying},
    )
    run_link_scripts(found.names("conda"), prefix, reporter)
    if PINNED in incoming:
        write_pinned(target, prefix)


def _changes_limits(target: LockedTarget, found: Difference) -> bool:
    """The user may have added pins of their own, so the file is written only for a new stack."""
    own = (target.summary.distribution, target.summary.keras_package, "cudnn", "cudatoolkit")
    return any(change.name in own for change in found.changes)


def _is_light(job: Job, found: Difference) -> bool:
    """Whether only added packages, and what they alone need, have changed."""
    target = job.place.target
    if found.names("conda") or found.harmful:
        return False
    if "--only" not in (job.folder / "smoke_test.py").read_text(encoding="utf-8"):
        return False  # An earlier envgen wrote it.
    declared = declared_by(pip_packages(job.place.prefix))
    added = needers(target.spec.add_pip, declared, target)
    stack = (target.summary.distribution, target.summary.keras_package or "keras", "torch")
    others = [name for name in (*target.lock.pip_versions, "envgen-hook") if name not in added]
    core = needers([*stack, *others], declared, target)
    return not any(name in core or name.startswith("nvidia-") for name in found.names("pip"))


def _advise_restart(target: LockedTarget, reporter: Reporter) -> None:
    titles = {"r": "R", "spyder": "Spyder's consoles", "jupyter": "Jupyter's kernels"}
    names = (name.partition("-")[0] for name in target.summary.front_ends)
    if used := dict.fromkeys(titles[name] for name in names if name in titles):
        reporter.notice(f"Restart {listing(used)}: what is running keeps the old packages.")
