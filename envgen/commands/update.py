"""`envgen update`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from envgen.base.network import read_network
from envgen.base.versions import minor
from envgen.base.wording import quoted
from envgen.bundle.finding import command_for
from envgen.bundle.open import current_record, open_bundle
from envgen.bundle.record import Record
from envgen.bundle.render import render_bundle
from envgen.bundle.write import recover, write_bundle
from envgen.catalog.packages import package_facts, pip_name
from envgen.catalog.stacks import BACKENDS
from envgen.errors import InputError, NoFitError, did_you_mean
from envgen.model.lock import Lock
from envgen.model.plan import Plan
from envgen.project.adoption import Adoption
from envgen.report import Reporter
from envgen.resolve.draft import Made
from envgen.resolve.held import pins_for, plans_for
from envgen.resolve.planner import Planner
from envgen.resolve.search import search
from envgen.solve.problem import Pins
from envgen.solve.session import Solvers
from envgen.target.dependency import CONDA_PREFIX
from envgen.target.manifest import Manifest


def update_bundle(
    bundle: Path,
    packages: Sequence[str],
    reporter: Reporter,
    *,
    stack: bool,
    dry_run: bool,
    offline: bool,
) -> Made:
    if not dry_run:
        recover(bundle, reporter)
    manifest, old = open_bundle(bundle)
    release = {_locked_name(package, old, bundle) for package in packages}
    any_patch = not release or any(
        name in (*package_facts().tensorflows, *BACKENDS) for name in release
    )
    keep = None if stack else old
    for plan in plans_for(manifest, keep, any_patch=any_patch):
        if _changes_minor(plan, old) and not stack:
            raise NoFitError(
                f"the locked {plan.stack.name} no longer fits envgen.yml, "
                f"and {plan.stack.minor} would",
                hint=f"add --stack to allow another {plan.stack.name}",
            )

    def pins(plan: Plan) -> Pins:
        # A new stack starts from its tested set; otherwise the point is to get past that.
        moves = _changes_minor(plan, old)
        return pins_for(
            plan, old if release and not moves else None, latest=not moves, release=release
        )

    # Git references and addresses are followed anew, for all packages or for those named.
    refresh = release or {name for target in old.targets for name in target.lock.pip_versions}
    with closing(Solvers(read_network(offline=offline), len(manifest.targets()))) as solvers:
        planner = Planner(
            lambda _: manifest, solvers, bundle, keep, pins, any_patch, sources=old, refresh=refresh
        )
        found = search(planner, Adoption(), reporter)
    for warning in found.warnings:
        reporter.warning(warning)
    pairs = zip(found.plans, found.locks, strict=True)
    locks = [_dated_as_before(plan, lock, old) for plan, lock in pairs]
    made = _write(bundle, manifest, old, found.plans, locks, reporter, dry_run)
    for name in sorted(release - {pip_name(change.name) for change in made.changes}):
        reporter.notice(f"{name} is already the newest that the other locked versions allow.")
    return made


def refresh_bundle(bundle: Path, reporter: Reporter, *, dry_run: bool) -> Made:
    """Render the stored lock again. No solver runs, so no pin can move."""
    if not dry_run:
        recover(bundle, reporter)
    manifest, old = current_record(bundle, reporter)
    plans, locks = plans_for(manifest, old), []
    for plan in plans:
        target = old.target(plan.spec.label)
        assert target, "the record is current"
        locked = target.summary
        if (plan.stack.id, plan.choice.python) != (locked.stack_id, locked.python):
            raise NoFitError(
                f"this envgen would no longer choose {locked.stack_id} with Python {locked.python}",
                hint=f"`envgen update {quoted(bundle)} --stack` moves to one that fits",
            )
        locks.append(target.lock)
    return _write(bundle, manifest, old, plans, locks, reporter, dry_run)


def _write(
    bundle: Path,
    manifest: Manifest,
    old: Record,
    plans: Sequence[Plan],
    locks: Sequence[Lock],
    reporter: Reporter,
    dry_run: bool,
) -> Made:
    files, new = render_bundle(plans, locks, manifest.same_tensorflow, old.adopted)
    written = [] if dry_run else write_bundle(bundle, files, manifest.text, manifest.text, reporter)
    return replace(Made.of(bundle, new, old), written=tuple(written))


def _dated_as_before(plan: Plan, lock: Lock, old: Record) -> Lock:
    """A set in which nothing moved is still the one of its date."""
    before = old.target(plan.spec.label)
    if before and (before.lock.conda, before.lock.pip_versions) == (lock.conda, lock.pip_versions):
        return replace(lock, as_of=before.lock.as_of)
    return lock


def _changes_minor(plan: Plan, old: Record) -> bool:
    before = old.target(plan.spec.label)
    return before is not None and minor(before.summary.version) != plan.stack.minor


def _locked_name(package: str, record: Record, bundle: Path) -> str:
    locks = [target.lock for target in record.targets]
    known = {pip_name(n) for lock in locks for n in (*lock.pip_versions, *lock.conda_versions)}
    name = pip_name(package.strip().lower().removeprefix(CONDA_PREFIX))
    if name not in known:
        adding = command_for("add", bundle, "PACKAGE")
        raise InputError(
            f"{package!r} is not a package in this bundle",
            hint=did_you_mean(name, known) or f"give its name alone; `{adding}` adds one",
        )
    return name
