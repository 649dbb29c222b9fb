"""Find a bundle's environment, and keep the record of whose it is."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from envgen.base import prefix as layout
from envgen.base.installed import pip_packages
from envgen.base.wording import quoted
from envgen.bundle.finding import command_for, stamp
from envgen.bundle.open import named_target
from envgen.bundle.receipt import Receipt, read_receipt
from envgen.bundle.record import LockedTarget, Record, file_digest, read_record
from envgen.bundle.runtime import HOOK
from envgen.environment import preflight, registry
from envgen.environment.location import locate
from envgen.errors import InputError
from envgen.frontends import CONNECT_SCRIPT
from envgen.hardware import host
from envgen.hardware.gpu import Machine
from envgen.report import Reporter


@dataclass(frozen=True)
class EnvironmentOptions:
    """What --prefix, --venv and --target say."""

    prefix: Path | None = None
    venv: bool = False
    label: str | None = None


@dataclass(frozen=True)
class Place:
    """Where a target's environment is, or would be installed."""

    target: LockedTarget
    prefix: Path
    chosen: bool

    @property
    def exists(self) -> bool:
        return layout.is_environment(self.prefix) or registry.is_unfinished(self.prefix)

    @property
    def is_venv(self) -> bool:
        return layout.is_environment(self.prefix) and not layout.is_conda(self.prefix)


def find(bundle: Path, record: Record, wish: EnvironmentOptions) -> Place:
    if place := remembered(bundle, record, wish):
        return place
    target = target_for(record, wish.label)
    if wish.prefix:
        return Place(target, wish.prefix.resolve(), chosen=True)
    # The first release remembered nothing, so look where it would have put either kind.
    places = [
        Place(target, locate(target.spec.name, None, venv=venv).prefix, chosen=False)
        for venv in ([True] if wish.venv else [False, True])
    ]
    existing = [place for place in places if place.exists]
    ours = (place for place in existing if not registry.other_owner(place.prefix, bundle))
    return next(ours, (existing or places)[0])


def remembered(bundle: Path, record: Record, wish: EnvironmentOptions) -> Place | None:
    for pointer in registry.pointers_of(bundle):
        target, prefix = record.target(pointer.target), Path(pointer.prefix)
        if not target or wish.label not in (None, pointer.target):
            continue
        place = Place(target, prefix, pointer.chosen)
        # A new name asks for a new environment.
        is_wanted = pointer.chosen or pointer.name == target.spec.name
        if (
            prefix == wish.prefix.resolve()
            if wish.prefix
            else is_wanted and place.is_venv >= wish.venv
        ):
            return place
    return None


def target_for(record: Record, label: str | None) -> LockedTarget:
    targets = [named_target(record, label)] if label else record.targets
    # Asking the driver takes a while, and only a choice needs it.
    return preflight.pick_target(targets, host.detect() if len(targets) > 1 else Machine())


def not_installed(bundle: Path, place: Place, wish: EnvironmentOptions) -> InputError:
    owner = registry.other_owner(place.prefix, bundle)
    options = [f"--prefix {quoted(wish.prefix)}"] * bool(wish.prefix) + ["--venv"] * wish.venv
    options += [f"--target {wish.label}"] * bool(wish.label)
    install = command_for("install", bundle, *options)
    return InputError(
        f"{bundle} has no environment at {place.prefix}",
        details=[f"The one that is there belongs to {owner}."] * bool(owner),
        hint=f"give it another name with `{rename(bundle, place)}`, then run `{install}`"
        if owner
        else f"run `{install}`; if it is installed elsewhere, give that --prefix once",
    )


def rename(bundle: Path, place: Place) -> str:
    target = place.target
    return command_for("make", bundle, target.option, f"--name {target.spec.name}-2")


def claim(bundle: Path, place: Place, reporter: Reporter, *, force: bool) -> None:
    owner = registry.other_owner(place.prefix, bundle)
    if owner and not force:
        other = "choose another --prefix" if place.chosen else "give this one another name"
        raise InputError(
            f"the environment at {place.prefix} belongs to another bundle, {owner}",
            hint=f"{other} (`{rename(bundle, place)}`), or add --force to take it over",
        )
    if owner:
        reporter.warning(f"Taking over {place.prefix}, which belonged to {owner}.")


def remember(bundle: Path, place: Place) -> None:
    target = place.target
    registry.remember(place.prefix, bundle, target.label, target.spec.name, chosen=place.chosen)


def receipt_for(bundle: Path, folder: Path, place: Place, *, allow_cpu: bool) -> Receipt:
    """`folder` holds the target's generated files."""
    lock = place.target.lock
    return Receipt(
        prefix=str(place.prefix),
        bundle=str(bundle.resolve()),
        stamp=stamp(folder),
        pip=sorted(lock.pip_versions),
        conda=sorted(lock.conda_versions),
        allow_cpu=allow_cpu,
        connected=connection_of(bundle, folder),
    )


def connection_of(bundle: Path, folder: Path) -> str:
    """Changes when the front ends must be connected again. R is connected beside the bundle."""
    script = file_digest(folder, CONNECT_SCRIPT)
    return f"{script} {bundle.resolve()}" if script else ""


def follow_move(bundle: Path, place: Place) -> None:
    """So that no later project at the old place is taken for its owner."""
    receipt = read_receipt(place.prefix)
    remember(bundle, place)
    if receipt and receipt.bundle != str(bundle.resolve()):
        with suppress(OSError):
            registry.write_receipt(place.prefix, receipt._replace(bundle=str(bundle.resolve())))


def is_from_a_bundle(prefix: Path, bundle: Path | None) -> bool:
    """The hook shows it. conda-lock installs none, and then the bundle's own pins must."""
    folders = layout.site_packages(prefix)
    if read_receipt(prefix) or any(any(f.glob("envgen_hook*")) for f in folders):
        return True
    held = {name: package.versions for name, package in pip_packages(prefix).items()}
    record = read_record(bundle) if bundle else None
    return HOOK in held or any(
        all(version in held.get(name, ()) for name, version in target.lock.pip_versions.items())
        for target in (record.targets if record else ())
    )
