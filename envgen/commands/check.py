"""`envgen check`."""

from __future__ import annotations

from pathlib import Path

from envgen.base.wording import quoted
from envgen.bundle.finding import RECORD
from envgen.bundle.knownbad import bad_pin_findings
from envgen.bundle.open import (
    interrupted_write,
    require_manifest,
)
from envgen.bundle.record import DamagedRecord, Record, read_record
from envgen.bundle.staleness import (
    adopted_findings,
    agreement_findings,
    file_findings,
    old_hook_findings,
    source_findings,
    target_findings,
)
from envgen.environment.difference import difference
from envgen.environment.drift import drift_findings
from envgen.environment.options import EnvironmentOptions
from envgen.environment.place import find
from envgen.environment.registry import is_unfinished
from envgen.errors import InputError
from envgen.findings import Finding
from envgen.solve.direct import has_changed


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
        return [Finding("file-edited", "error", RECORD, error.message, error.hint)]
    if record is None:
        cause = "this target has not been locked, or its record was deleted"
        return [Finding("file-missing", "error", RECORD, cause, remake)]
    findings = [
        *target_findings(manifest.specs(), manifest.same_tensorflow, record, remake),
        *file_findings(bundle, record, remake),
        *agreement_findings(bundle, record, remake),
        *bad_pin_findings(bundle, record),
        *old_hook_findings(bundle, record),
        *adopted_findings(bundle, record),
        *source_findings(bundle, record, has_changed),
    ]
    if prefix is None:
        return findings
    return findings + _environment_findings(
        bundle, record, EnvironmentOptions(prefix, False, label)
    )


def _environment_findings(
    bundle: Path, record: Record, options: EnvironmentOptions
) -> list[Finding]:
    if (place := find(bundle, record, options)) is None:
        raise InputError(
            f"{options.prefix} is not a conda environment or a venv",
            hint="give the environment's top folder; `conda env list` shows them",
        )
    prefix = place.prefix
    sync = f"envgen sync {quoted(bundle)} --prefix {quoted(options.prefix)}"
    if is_unfinished(prefix):
        cause = "a change to this environment was interrupted, or is under way"
        return [Finding("write-interrupted", "error", str(options.prefix), cause, sync)]
    return drift_findings(difference(bundle, record, place.target, prefix), bundle, prefix, sync)
