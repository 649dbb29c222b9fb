"""A first install, or one that replaces an environment, from a bundle's folder or from a pack."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from envgen.base.locks import exclusive
from envgen.base.wording import listing, quoted
from envgen.bundle import write
from envgen.bundle.finding import command_for
from envgen.bundle.knownbad import bad_pin_findings
from envgen.bundle.open import current_record, named_target
from envgen.bundle.record import Record
from envgen.environment import preflight, registry, replacement
from envgen.environment.building import Installed, build, rebuild
from envgen.environment.difference import spelled
from envgen.environment.drift import how_to_add
from envgen.environment.job import Job
from envgen.environment.location import activation, require_habitable
from envgen.environment.options import EnvironmentOptions
from envgen.environment.place import (
    Place,
    find,
    is_from_a_bundle,
    new_place,
    own_places,
    require_own,
)
from envgen.environment.supply import Source, from_the_indexes
from envgen.errors import InputError
from envgen.hardware import host
from envgen.hardware.gpu import Machine
from envgen.report import Reporter


def install(
    bundle: Path,
    options: EnvironmentOptions,
    reporter: Reporter,
    *,
    force: bool,
    allow_cpu: bool,
    source: Source = from_the_indexes,
) -> Installed:
    write.recover(bundle, reporter)
    _, record = current_record(bundle, reporter)
    for finding in bad_pin_findings(bundle, record):
        reporter.warning(f"{finding.evidence}: {finding.cause}.")
    machine = host.detect()
    place, venv = _place(bundle, record, options, machine, reporter)
    job = Job(bundle, record, place, place.target.folder(bundle).resolve(), allow_cpu)
    job.require_room_for_conda(venv=venv)
    require_habitable(place.prefix, venv=venv)
    with exclusive(place.prefix, patience=1):
        replacement.recover(place.prefix, reporter)
        require_own(bundle, place.prefix, reporter, force=force and options.prefix is not None)
        if replacement.is_occupied(place.prefix):
            replacement.require_removable(place.prefix, bundle)
        if not force and registry.is_moved(place.prefix) and place.is_venv == venv:
            installed = rebuild(job, job.difference(), machine, reporter, source)
        else:
            _require_replaceable(job, reporter, force=force)
            installed = build(job, machine, reporter, source, venv)
    return (
        installed if installed.restored else replace(installed, activate=activation(place.prefix))
    )


def _place(
    bundle: Path, record: Record, options: EnvironmentOptions, machine: Machine, reporter: Reporter
) -> tuple[Place, bool]:
    """Also whether it is to be a venv."""
    targets = [named_target(record, options.label)] if options.label else record.targets
    own = [] if options.prefix else list(own_places(bundle, record, options))
    if own and own[0].chosen:
        preflight.pick_target([own[0].target], machine)
        return own[0], options.venv or own[0].is_venv
    target = preflight.pick_target(targets, machine)
    if not target.summary.cards and any(each.summary.cards for each in targets):
        reporter.notice(
            f"No target with a GPU fits this machine, so this is {target.label}, which uses the "
            "CPU. --target names another."
        )
    if options.prefix:
        known = find(bundle, record, options._replace(label=target.label))
        return known or Place(target, options.prefix.resolve(), chosen=True), options.venv
    for place in own:
        is_of_kind = place.is_venv == options.venv or registry.is_unfinished(place.prefix)
        if place.target == target and is_of_kind:
            return place, options.venv
    return new_place(bundle, target, venv=options.venv), options.venv


def _require_replaceable(job: Job, reporter: Reporter, *, force: bool) -> None:
    bundle, prefix = job.bundle, job.place.prefix
    if not replacement.is_occupied(prefix):
        return
    losses = []
    if by_hand := job.difference().by_hand:
        names = listing(sorted(spelled(each.key) for each in by_hand))
        losses.append(f"The new one will not have {names}: {how_to_add(by_hand[0], bundle)}.")
    if force:
        for loss in losses:
            reporter.warning(loss)
        return
    hint = "--force replaces it, once the new one works; --prefix chooses another folder"
    if is_from_a_bundle(prefix, bundle):
        where = [f"--prefix {quoted(prefix)}"] if job.place.chosen else []
        hint = f"`{command_for('sync', bundle, *where)}` changes only what differs; {hint}"
    raise InputError(f"an environment already exists at {prefix}", details=losses, hint=hint)
