"""`envgen sync`."""

from __future__ import annotations

from pathlib import Path

from envgen.bundle import write
from envgen.bundle.open import current_record
from envgen.environment.changing import Synced as Synced
from envgen.environment.changing import bring_along, holding
from envgen.environment.job import Job
from envgen.environment.options import EnvironmentOptions
from envgen.environment.place import not_installed
from envgen.report import Reporter


def sync_bundle(
    bundle: Path,
    options: EnvironmentOptions,
    reporter: Reporter,
    *,
    exact: bool,
    force: bool,
    allow_cpu: bool,
) -> Synced:
    write.recover(bundle, reporter)
    _, record = current_record(bundle, reporter)
    with holding(bundle, record, options, reporter, force=force) as place:
        if place is None:
            raise not_installed(bundle, record, options)
        folder = place.target.folder(bundle).resolve()
        return bring_along(Job(bundle, record, place, folder, allow_cpu, exact), reporter)
