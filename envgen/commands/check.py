"""`envgen check`."""

from __future__ import annotations

from pathlib import Path

from envgen.base.wording import quoted
from envgen.bundle import record as records
from envgen.bundle.knownbad import bad_pin_findings
from envgen.bundle.open import (
    interrupted_write,
    named_target,
    require_manifest,
)
from envgen.bundle.record import DamagedRecord, read_record
from envgen.bundle.staleness import (
    agreement_findings,
    file_findings,
    old_hook_findings,
    target_findings,
)
from envgen.findings import Finding


def check_bundle(
    bundle: Path, prefix: Path | None = None, label: str | None = None
) -> list[Finding]:
    remake = f"envgen make --out {quoted(bundle)}"
    if interrupted := interrupted_write(bundle):
        return [interrupted]
    manifest = require_manifest(bundle)
    try:
        record = read_record(bundle)
    except DamagedRecord as error:
        return [Finding("file-edited", "error", records.FILE_NAME, error.message, error.hint)]
    if record is None:
        cause = "this target has not been locked, or its record was deleted"
        return [Finding("file-missing", "error", records.FILE_NAME, cause, remake)]
    findings = [
        *target_findings(manifest.specs(), manifest.same_tensorflow, record, remake),
        *file_findings(bundle, record, remake),
        *agreement_findings(bundle, record, remake),
        *bad_pin_findings(bundle, record),
        *old_hook_findings(bundle, record),
    ]
    if prefix is None:
        return findings
    from envgen.environment.drift import environment_findings
    from envgen.environment.registry import is_unfinished

    if is_unfinished(prefix):
        cause = "a change to this environment was interrupted, or is under way"
        sync = f"envgen sync {quoted(bundle)} --prefix {quoted(prefix)}"
        return [*findings, Finding("write-interrupted", "error", str(prefix), cause, sync)]
    targets = [named_target(record, label)] if label else record.targets
    # With no target named, compare with the one that the environment most resembles.
    drifts = (environment_findings(bundle, record, target, prefix) for target in targets)
    return findings + min(drifts, key=len)
