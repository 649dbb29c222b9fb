"""Build a whole environment in the place of whatever one is there, connect it and test it."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from envgen.base import prefix as layout
from envgen.base.folders import free_name
from envgen.base.wording import listing, size
from envgen.bundle.finding import DEFAULT_BUNDLE, naming_in_hints
from envgen.environment import carrying, preflight, replacement
from envgen.environment.build import build_conda, build_venv
from envgen.environment.connect import connections
from envgen.environment.contents import contents_of, keep_out_of_git
from envgen.environment.difference import Difference, Provided, locked_versions
from envgen.environment.drift import tell_of_users_packages, with_versions
from envgen.environment.job import Job
from envgen.environment.location import set_listed
from envgen.environment.moving import require_unused
from envgen.environment.pipinstall import Pip
from envgen.environment.place import remember
from envgen.environment.readiness import review
from envgen.environment.registry import write_receipt
from envgen.environment.supply import Source, from_the_indexes
from envgen.environment.testing import NotGood, run_test
from envgen.findings import Finding
from envgen.hardware.gpu import Machine
from envgen.report import Reporter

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


def rebuild(
    job: Job,
    found: Difference,
    machine: Machine,
    reporter: Reporter,
    source: Source = from_the_indexes,
) -> Installed:
    """With the packages that the user installed by hand, or not at all."""
    place, job = job.place, replace(job, allow_cpu=job.allows_cpu)
    job.require_room_for_conda(venv=place.is_venv)
    if not job.exact:
        carrying.require_portable(found, job.bundle, place)
    reporter.notice(f"{place.prefix} {found.rebuild}, so it is rebuilt.")
    if dropped := [h for h in found.outgoing if job.exact and h.key not in found.provided]:
        reporter.notice(f"The new one will not have {with_versions(dropped)}.")
    tell_of_users_packages(replace(found, edited={}), job.bundle, reporter)
    for file in map(Path, found.edited):
        shutil.copy2(file, kept := free_name(file, ".yours"))
        reporter.warning(f"{file} is a package's file. Your edit of it is kept as {kept.name}.")
    with tempfile.TemporaryDirectory(prefix="envgen-") as scratch:
        carried = carrying.packed_up(found, place, Path(scratch))
        return build(job, machine, reporter, source, place.is_venv, found.provided, carried)


def build(
    job: Job,
    machine: Machine,
    reporter: Reporter,
    source: Source,
    venv: bool,
    provided: Provided | None = None,
    carried: Sequence[carrying.Carried] = (),
) -> Installed:
    """The caller holds the place's lock. A first install that fails its test is kept."""
    bundle, target, prefix = job.bundle, job.place.target, job.place.prefix
    replaces = replacement.is_occupied(prefix)
    if replaces:
        tell_of_users_files(prefix, reporter)
        # R loads Python's library, and the others its program.
        pythons = (*prefix.glob("python*.*"), *prefix.glob("Scripts/python*.exe"))
        require_unused(prefix, (path.relative_to(prefix).as_posix() for path in pythons))
    _preflight(job, machine, reporter, venv=venv)
    remember(bundle, job.place)
    try:
        with (
            naming_in_hints(bundle),
            source(job.place, reporter) as supply,
            connections(target.folder(bundle).resolve(), prefix, reporter) as connect,
            replacement.replacing(prefix, reporter) as work,
        ):
            keep_out_of_git(prefix)
            fill = build_venv if venv else build_conda
            fill(target, job.folder, prefix, supply.network, reporter, bundle, supply.copies)
            carrying.put_in(Pip(target, prefix, supply.network, reporter), carried)
            keep_out_of_git(prefix)
            work.built()
            receipt = job.receipt(provided or locked_versions(job.record, target, conda=not venv))
            write_receipt(prefix, receipt)
            connect()
            options = ["--allow-cpu"] if job.allow_cpu else []
            report, findings = run_test(bundle, job.folder, prefix, reporter, options)
            if not report["ok"] and replaces:
                raise NotGood
            if not report["ok"]:
                write_receipt(prefix, receipt._replace(passed=False))
            elif job.trial:
                job.trial.conclude(prefix, work.awaits)
    except NotGood:
        return Installed(prefix, target.label, None, report, True, findings, bundle)
    set_listed(prefix, listed=not venv)
    review(bundle, job.place)
    return Installed(prefix, target.label, None, report, False, findings, bundle)


def tell_of_users_files(prefix: Path, reporter: Reporter) -> None:
    if own := contents_of(prefix).users:
        more = [f"{len(own) - _MOST_NAMED} more"] if len(own) > _MOST_NAMED else []
        shown = listing([*own[:_MOST_NAMED], *more])
        reporter.notice(f"No package owns these, so they stay in {prefix}: {shown}.")


def _preflight(job: Job, machine: Machine, reporter: Reporter, *, venv: bool) -> None:
    bundle, target, prefix = job.bundle, job.place.target, job.place.prefix
    if problem := preflight.gpu_problem(target, machine, bundle):
        if not job.allow_cpu:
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
        f"Installing {what} in {prefix}: up to {size(download)} to download, "
        f"about {size(on_disk)} on disk."
    )
