"""Open a stored bundle, or say why it cannot be used."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from envgen.base.wording import listing, quoted
from envgen.bundle import record as records
from envgen.bundle.finding import PENDING
from envgen.bundle.record import LockedTarget, Record, read_record
from envgen.bundle.staleness import (
    agreement_findings,
    file_findings,
    target_findings,
)
from envgen.errors import EnvgenError, InputError, did_you_mean
from envgen.findings import Finding
from envgen.report import Reporter
from envgen.target.manifest import FILE_NAME as MANIFEST
from envgen.target.manifest import Manifest, read_manifest


def open_bundle(bundle: Path) -> tuple[Manifest, Record]:
    manifest, record = require_manifest(bundle), read_record(bundle)
    if record is None:
        raise InputError(
            f"{bundle} has not been locked", hint=f"run `envgen make --out {quoted(bundle)}`"
        )
    return manifest, record


def current_record(bundle: Path, reporter: Reporter) -> tuple[Manifest, Record]:
    """For a command that works from the lock: refuses a bundle that no longer matches it."""
    if interrupted := interrupted_write(bundle):
        raise EnvgenError(f"{bundle}: {interrupted.cause}", hint=interrupted.fix)
    manifest, record = open_bundle(bundle)
    remake = f"envgen make --out {quoted(bundle)}"
    prose = {p: sha for p, sha in record.files.items() if Path(p).name in records.ONLY_READ}
    used = {p: sha for p, sha in record.files.items() if p not in prose}
    for finding in file_findings(bundle, replace(record, files=prose)):
        reporter.warning(f"{finding.evidence}: {finding.cause}.")
    stale = [
        *target_findings(manifest.specs(), manifest.same_tensorflow, record),
        *file_findings(bundle, replace(record, files=used)),
        *agreement_findings(bundle, record),
    ]
    if stale:
        details = [f"{finding.evidence}: {finding.cause}." for finding in stale]
        if links := sorted({odd for path in used if (odd := records.odd_part(bundle, path))}):
            remake = f"remove {listing(links)} from it, then {remake}"
        raise EnvgenError(f"{bundle} is not as it was locked", details=details, hint=remake)
    return manifest, record


def named_target(record: Record, label: str) -> LockedTarget:
    if target := record.target(label):
        return target
    labels = [target.label for target in record.targets if target.label]
    known = f"it has {listing(labels)}" if labels else "it has only one, so leave out --target"
    raise InputError(
        f"the bundle has no target {label!r}", hint=did_you_mean(label, labels) or known
    )


def require_manifest(bundle: Path) -> Manifest:
    manifest = read_manifest(bundle)
    if manifest is None:
        raise InputError(
            f"{bundle} is not a bundle: it has no {MANIFEST}",
            hint='give the bundle\'s folder, or make one with `envgen make --gpu "NAME"`',
        )
    return manifest


def interrupted_write(bundle: Path) -> Finding | None:
    if not os.path.lexists(bundle / PENDING):
        return None
    cause = "a run was interrupted while it wrote this bundle"
    remake = f"envgen make --out {quoted(bundle)}"
    return Finding("write-interrupted", "error", str(bundle / PENDING), cause, remake)
