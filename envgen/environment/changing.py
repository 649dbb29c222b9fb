"""Bring an installed environment to a lock, by amending or rebuilding it, or leave it as it was."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from envgen.base import prefix as layout
from envgen.base.installed import pip_packages
from envgen.base.locks import exclusive
from envgen.base.network import read_network
from envgen.base.wording import listing
from envgen.bundle.changes import Change
from envgen.bundle.finding import naming_in_hints
from envgen.bundle.receipt import RECEIPT, Receipt, read_receipt
from envgen.bundle.record import LockedTarget, Record
from envgen.bundle.runtime import HOOK
from envgen.environment import preflight, registry, replacement
from envgen.environment.amendment import Amendment, amending, inside
from envgen.environment.building import rebuild
from envgen.environment.connect import connections
from envgen.environment.contents import keep_out_of_git
from envgen.environment.difference import Difference, spelled
from envgen.environment.drift import tell_of_users_packages
from envgen.environment.job import Job
from envgen.environment.needs import declared_by, needers
from envgen.environment.options import EnvironmentOptions
from envgen.environment.pinned import PINNED, write_pinned
from envgen.environment.place import (
    Place,
    find,
    is_from_a_bundle,
    remember,
    renew_claim,
    require_own,
)
from envgen.environment.readiness import review
from envgen.environment.staging import run_link_scripts, stage_conda, stage_pip
from envgen.environment.testing import NotGood, run_test
from envgen.errors import InputError
from envgen.findings import Finding
from envgen.hardware import host
from envgen.report import Reporter

# All that a package can affect when neither the stack nor a front end needs it.
_LIGHT_STAGES = "interpreter,versions,hook,packages"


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
        return not self.restored and (self.smoke_test is None or bool(self.smoke_test["ok"]))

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


@contextmanager
def holding(
    bundle: Path, record: Record, options: EnvironmentOptions, reporter: Reporter, *, force: bool
) -> Iterator[Place | None]:
    """The bundle's environment, if it has one, whole and with no other envgen at work on it."""
    if (place := find(bundle, record, options)) is None:
        yield None
        return
    with exclusive(place.prefix, patience=1):
        replacement.recover(place.prefix, reporter)
        if place.exists:
            _claim(bundle, place, reporter, force=force and options.prefix is not None)
        yield place if place.exists else None


def _claim(bundle: Path, place: Place, reporter: Reporter, *, force: bool) -> None:
    require_own(bundle, place.prefix, reporter, force=force)
    replacement.require_removable(place.prefix, bundle)
    if not is_from_a_bundle(place.prefix, bundle):
        if not force:
            raise InputError(
                f"the environment at {place.prefix} was not made from a bundle",
                hint="choose another --prefix, or add --force to take it over",
            )
    elif not registry.other_owner(place.prefix, bundle):
        renew_claim(bundle, place)


def bring_along(job: Job, reporter: Reporter) -> Synced:
    """Call it while `holding` the place."""
    place, found = job.place, job.difference()
    kept = tuple(sorted({spelled(each.key) for each in found.by_hand}))
    synced = Synced(place.prefix, place.target.label, kept=kept)
    if found.rebuild:
        done = rebuild(job, found, host.detect(), reporter)
        synced = replace(synced, smoke_test=done.smoke_test, findings=done.findings)
        synced = replace(synced, rebuilt=True, restored=done.restored)
    else:
        synced = replace(synced, changes=found.changes(place.target.label))
        synced = _amend(replace(job, allow_cpu=job.allows_cpu), found, synced, reporter)
    if synced.ok and (synced.rebuilt or synced.changes):
        _advise_restart(place.target, reporter)
    return synced


def _amend(job: Job, found: Difference, synced: Synced, reporter: Reporter) -> Synced:
    bundle, prefix, target = job.bundle, job.place.prefix, job.place.target
    job.require_room_for_conda(venv=job.place.is_venv)
    old, receipt = read_receipt(prefix), job.receipt(found.provided)
    reconnects = receipt.connected != (old.connected if old else "")
    retests = reconnects or bool(old and not old.passed)
    remember(bundle, job.place)
    tell_of_users_packages(found, bundle, reporter)
    if not found.is_behind and not retests and not job.trial:
        with suppress(OSError):  # It may be its administrator's.
            if receipt != old:
                registry.write_receipt(prefix, receipt)
        return _settled(job, synced)
    options = _test_options(job, synced, reporter)
    try:
        with (
            naming_in_hints(bundle),
            connections(target.folder(bundle).resolve(), prefix, reporter) as connect,
            amending(prefix, reporter) as work,
        ):
            _swap(job, found, receipt, work, reporter)
            if reconnects:
                connect()
            changed = None
            if not retests and _is_light(job, found):
                options.append(f"--only={_LIGHT_STAGES}")
                changed = [change.name for change in synced.changes]
            report, findings = run_test(bundle, job.folder, prefix, reporter, options, changed)
            synced = replace(synced, smoke_test=report, findings=findings)
            if not report["ok"]:
                raise NotGood
            if job.trial:
                job.trial.conclude(prefix, work.awaits)
    except NotGood:
        if old and not found.is_behind and not job.trial:
            # What failed is the environment as it stands.
            registry.write_receipt(prefix, old._replace(passed=False))
        return replace(synced, restored=True)
    return _settled(job, synced)


def _settled(job: Job, synced: Synced) -> Synced:
    if not (job.place.prefix / ".gitignore").exists():
        with suppress(OSError):
            keep_out_of_git(job.place.prefix)
    review(job.bundle, job.place)
    return synced


def _test_options(job: Job, synced: Synced, reporter: Reporter) -> list[str]:
    """A GPU that was out of reach before is no reason to refuse a change that leaves the stack."""
    target = job.place.target
    problem = preflight.gpu_problem(target, host.detect(), job.bundle)
    moved = {change.name for change in synced.changes if change.old != change.new}
    if problem and not job.allow_cpu and target.summary.distribution in moved:
        raise problem
    if problem:
        reporter.warning(f"{problem.message[0].upper()}{problem.message[1:]}.")
    return ["--allow-cpu"] if job.allow_cpu or problem else []


def _swap(
    job: Job, found: Difference, receipt: Receipt, work: Amendment, reporter: Reporter
) -> None:
    target, prefix, network = job.place.target, job.place.prefix, read_network()
    if count := len(found.incoming):
        reporter.step(f"Installing {count} {'package' if count == 1 else 'packages'}")
    registry.write_receipt(work.work, receipt)
    incoming: dict[str, Path | None] = {RECEIPT: work.work / RECEIPT}
    if layout.is_conda(prefix) and _changes_limits(target, found):
        incoming[PINNED] = None
    incoming |= stage_conda(found.names("conda"), target, work, network, reporter)
    incoming |= stage_pip(found.names("pip"), job, work, network, reporter)
    staying = {path for held in found.staying for path in held.sizes}
    leaving = (file for held in found.outgoing for file in held.files if file not in staying)
    outgoing = {RECEIPT, *(path for file in leaving if (path := inside(prefix, file)))}
    unowned = (path for path, new in incoming.items() if new and path not in outgoing)
    users = [path for path in unowned if str(prefix / path) not in staying]
    edited = (inside(prefix, file) for file, held in found.edited.items() if held in found.outgoing)
    work.swap(outgoing, incoming, [*users, *filter(None, edited)])
    run_link_scripts(found.names("conda"), prefix, reporter)
    if PINNED in incoming:
        write_pinned(target, prefix)


def _changes_limits(target: LockedTarget, found: Difference) -> bool:
    """The user may have added pins of their own, so the file is written only for a new stack."""
    own = (target.summary.distribution, target.summary.keras_package, "cudnn", "cudatoolkit")
    return any(change.name in own for change in found.changes(None))


def _is_light(job: Job, found: Difference) -> bool:
    """Whether only added packages, and what they alone need, have changed."""
    target = job.place.target
    if found.names("conda") or found.overwritten:
        return False
    if "--only" not in (job.folder / "smoke_test.py").read_text(encoding="utf-8"):
        return False  # An earlier envgen wrote it.
    declared = declared_by(pip_packages(job.place.prefix))
    asked = [each for each in target.spec.dependencies if each.name and not each.in_conda]
    direct = [package.name for package in target.lock.pip if package.is_direct]
    added = needers([*(str(each.requirement) for each in asked), *direct], declared, target)
    stack = (target.summary.distribution, target.summary.keras_package or "keras", "torch")
    others = [name for name in (*target.lock.pip_versions, HOOK) if name not in added]
    core = needers([*stack, *others], declared, target)
    return not any(name in core or name.startswith("nvidia-") for name in found.names("pip"))


def _advise_restart(target: LockedTarget, reporter: Reporter) -> None:
    titles = {"r": "R", "spyder": "Spyder's consoles", "jupyter": "Jupyter's kernels"}
    names = (name.partition("-")[0] for name in target.summary.front_ends)
    if used := dict.fromkeys(titles[name] for name in names if name in titles):
        reporter.notice(f"Restart {listing(used)}: what is running keeps the old packages.")
