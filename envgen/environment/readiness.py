"""What `run` finds out about an environment that may have changed since it last looked."""

from __future__ import annotations

import os
from pathlib import Path

from envgen.base import prefix as layout
from envgen.base.locks import exclusive
from envgen.base.wording import quoted
from envgen.bundle import write
from envgen.bundle.finding import command_for
from envgen.bundle.open import open_bundle
from envgen.bundle.receipt import read_receipt
from envgen.bundle.staleness import target_findings
from envgen.environment import registry, replacement
from envgen.environment.difference import Difference, difference
from envgen.environment.drift import faults_in
from envgen.environment.fingerprint import note_match
from envgen.environment.options import EnvironmentOptions
from envgen.environment.origin import built_from
from envgen.environment.place import Place, find, is_from_a_bundle, not_installed, renew_claim
from envgen.errors import InputError
from envgen.report import Reporter


def ready_prefix(bundle: Path, options: EnvironmentOptions, reporter: Reporter) -> Path:
    write.recover(bundle, reporter)
    record = open_bundle(bundle)[1]
    place = find(bundle, record, options)
    if place and registry.is_unfinished(place.prefix):
        with exclusive(place.prefix, patience=1):
            replacement.recover(place.prefix, reporter)
        place = find(bundle, record, options)
    if place is None:
        raise not_installed(bundle, record, options)
    if original := registry.original_of(place.prefix):
        raise InputError(
            f"{place.prefix} was moved or copied, and its programs would start {original}'s Python",
            hint=f"to rebuild it in its new place, run: {command_for('sync', bundle)}",
        )
    if owner := registry.other_owner(place.prefix, bundle):
        reporter.warning(f"{place.prefix} belongs to another bundle, last seen at {owner}.")
        return place.prefix
    if is_from_a_bundle(place.prefix, bundle):
        renew_claim(bundle, place)
    where = [f"--prefix {quoted(options.prefix)}"] if options.prefix else []
    for warning in review(bundle, place, command_for("sync", bundle, *where)):
        reporter.warning(warning)
    return place.prefix


def review(bundle: Path, place: Place, sync: str = "") -> list[str]:
    """What is amiss. If nothing is, that is noted, so that the next `run` starts at once."""
    manifest, record = open_bundle(bundle)
    prefix, warnings = place.prefix, []
    found = difference(bundle, record, record.target(place.target.label) or place.target, prefix)
    if target_findings(manifest.specs(), manifest.same_tensorflow, record):
        make = command_for("make", bundle)
        warnings.append(
            f"{bundle / 'envgen.yml'} has changed since it was locked, so {prefix} is behind it. "
            f"To catch up, run `{make}`, then `{sync}`."
        )
    if found.rebuild:
        warnings.append(f"{prefix} {found.rebuild}, so it is behind its bundle. Run: {sync}")
    elif faults := [evidence for _, evidence, _ in faults_in(found, prefix)]:
        more = f", and {len(faults) - 1} more" if faults[1:] else ""
        warnings.append(
            f"{prefix} is behind its bundle ({faults[0]}{more}). To catch up, run: {sync}"
        )
    if (receipt := read_receipt(prefix)) and not receipt.passed:
        warnings.append(
            f"The last smoke test of {prefix} failed, so its results may be wrong. "
            f"To test it again, run: {sync}"
        )
    if not warnings:
        note_match(bundle, prefix, _places_read(found, prefix))
    return warnings


def _places_read(found: Difference, prefix: Path) -> set[Path]:
    """Not the whole folder, which may hold the user's data too."""
    start = f"{prefix}{os.sep}"
    files = (path for held in found.staying for path in held.sizes if path.startswith(start))
    tops = {prefix / name for name in {path[len(start) :].partition(os.sep)[0] for path in files}}
    records = (prefix / "conda-meta", *layout.site_packages(prefix))
    tops |= {folder for folder in records if not tops.intersection(folder.parents)}
    return tops.union(*(built_from(held) for held in found.staying if not held.in_conda))
