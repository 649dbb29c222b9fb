"""Find a bundle's environment, or a place for a new one, and keep the record of whose it is."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from envgen.base import prefix as layout
from envgen.base.folders import numbered
from envgen.base.installed import pip_packages
from envgen.base.wording import quoted
from envgen.bundle.finding import DEFAULT_BUNDLE, RECORD, command_for, stamp
from envgen.bundle.open import named_target
from envgen.bundle.receipt import RECEIPT, Receipt, read_receipt
from envgen.bundle.record import LockedTarget, Record, file_digest, read_record
from envgen.bundle.runtime import HOOK
from envgen.environment import preflight, registry
from envgen.environment.difference import Provided, spelled
from envgen.environment.location import environment_folders, named_prefix
from envgen.environment.options import EnvironmentOptions
from envgen.environment.ownership import is_newer, owner_now
from envgen.errors import InputError
from envgen.frontends import CONNECT_SCRIPT
from envgen.hardware import host
from envgen.hardware.gpu import Machine
from envgen.report import Reporter

# Windows limits a path, and TensorFlow's files lie deep.
_LONGEST_PROJECT_NAME = 24


@dataclass(frozen=True)
class Place:
    """Where a target's environment is, or would be installed."""

    target: LockedTarget
    prefix: Path
    chosen: bool

    @property
    def exists(self) -> bool:
        return registry.is_there(self.prefix)

    @property
    def is_venv(self) -> bool:
        return layout.is_environment(self.prefix) and not layout.is_conda(self.prefix)


def find(bundle: Path, record: Record, options: EnvironmentOptions) -> Place | None:
    """The one that --prefix names, whoever's it is, or else this project's own."""
    named = named_target(record, options.label) if options.label else None
    if not options.prefix:
        return next(own_places(bundle, record, options), None)
    prefix = options.prefix.resolve()
    if not registry.is_there(prefix):
        return None
    own = next((each for each in registry.pointers_of(bundle) if each.prefix == str(prefix)), None)
    target = named or (own and record.target(own.target)) or _likest(record, prefix)
    return Place(target, prefix, not own or own.chosen or own.name != target.spec.name)


def own_places(bundle: Path, record: Record, options: EnvironmentOptions) -> Iterator[Place]:
    """The latest first. An environment is one target's, even where another has the same name."""
    for pointer in _own_pointers(bundle, record):
        prefix = Path(pointer.prefix)
        target = record.target(pointer.target) or _likest(record, prefix)
        place = Place(target, prefix, pointer.chosen)
        # A new name asks for a new environment.
        is_wanted = pointer.chosen or pointer.name == target.spec.name
        is_of_kind = not options.venv or not layout.is_conda(prefix)
        if is_wanted and is_of_kind and options.label in (None, target.label):
            yield place


def _own_pointers(bundle: Path, record: Record) -> Iterator[registry.Pointer]:
    yield from registry.pointers_of(bundle)
    # The first release and stock conda leave no pointer, and a data folder can be lost.
    names = list(dict.fromkeys(target.spec.name for target in record.targets))
    folders = [*environment_folders(venv=False), *environment_folders(venv=True)]
    named = [prefix for folder in folders for name in names for prefix in folder.glob(f"{name}*")]
    beside = [receipt.parents[2] for receipt in bundle.resolve().parent.glob(f"*/{RECEIPT}")]
    for prefix in filter(layout.is_environment, (*named, *beside)):
        receipt, real = read_receipt(prefix), prefix.resolve()
        if receipt and not registry.other_owner(real, bundle):
            name, chosen = receipt.name or prefix.name, receipt.chosen or prefix not in named
            yield registry.Pointer(str(real), str(bundle), 0, receipt.target, name, chosen)
        elif not receipt and prefix.name in names and _was_made_from(bundle, record, prefix):
            yield registry.Pointer(str(real), str(bundle), 0, None, prefix.name, False)


def _was_made_from(bundle: Path, record: Record, prefix: Path) -> bool:
    """For an environment with no receipt: it is younger than the project, and it holds the
    bundle's packages, unless the bundle has been locked anew since."""
    held = pip_packages(prefix)
    sample = next((held[name] for name in (HOOK, *held) if name in held), None)
    if not sample or is_newer(bundle.resolve().parent, installed := Path(sample.record)):
        return False
    for target in record.targets:
        hooks = held[HOOK].versions if HOOK in held else [target.hook_version(record)]
        if held.keys() >= target.lock.pip_versions.keys() and target.hook_version(record) in hooks:
            return is_from_a_bundle(prefix, bundle)
    is_relocked = (bundle / RECORD).stat().st_mtime_ns > installed.stat().st_ctime_ns
    return HOOK in held and is_relocked and not is_newer(bundle, installed)


def _likest(record: Record, prefix: Path) -> LockedTarget:
    """The target that an environment was made for, where nothing records it."""
    if len(record.targets) == 1:
        return record.targets[0]
    held = {(name, v) for name, package in pip_packages(prefix).items() for v in package.versions}
    fitting = [t for t in record.targets if not preflight.system_problem(t)] or record.targets
    distances = [len(held ^ {*t.lock.pip_versions.items()}) for t in fitting]
    best = [t for t, distance in zip(fitting, distances, strict=True) if distance == min(distances)]
    return best[0] if len(best) == 1 else _for_this_machine(best)


def _for_this_machine(targets: Sequence[LockedTarget]) -> LockedTarget:
    # Asking the driver takes a while, and only a choice needs it.
    return preflight.pick_target(targets, host.detect() if len(targets) > 1 else Machine())


def new_place(bundle: Path, target: LockedTarget, *, venv: bool) -> Place:
    """The first project to install a name gets it. Any other's also says which project it is."""
    folders, name = environment_folders(venv=venv), target.spec.name
    prefix = named_prefix(name, folders)
    # An environment that no bundle made is the user's to replace, with --force.
    if registry.is_unfinished(prefix) or is_from_a_bundle(prefix, bundle):
        is_this_projects = read_receipt(prefix) and not registry.other_owner(prefix, bundle)
        ending = (is_this_projects and target.label) or _project_name(bundle.resolve())
        prefixes = (named_prefix(each, folders) for each in numbered(f"{name}-{ending}"))
        prefix = next(each for each in prefixes if not each.exists())
    return Place(target, prefix, chosen=False)


def _project_name(bundle: Path) -> str:
    words = bundle.parent.name
    if bundle.name != DEFAULT_BUNDLE:
        words = bundle.name if (bundle / ".git").exists() else f"{words} {bundle.name}"
    name = "-".join(re.findall(r"[a-z0-9_]+", words.lower()))[:_LONGEST_PROJECT_NAME]
    return name.strip("-") or "project"


def not_installed(bundle: Path, record: Record, options: EnvironmentOptions) -> InputError:
    _for_this_machine([named_target(record, options.label)] if options.label else record.targets)
    install = command_for("install", bundle, *options.words)
    if options.prefix:
        return InputError(
            f"{bundle} has no environment at {options.prefix.resolve()}", hint=f"run `{install}`"
        )
    earlier = [
        f"{prefix} was installed by an earlier folder at this path. If that was this project, "
        f"`{command_for('sync', bundle, '--prefix', quoted(prefix), '--force')}` takes it over."
        for prefix in dict.fromkeys(Path(pointer.prefix) for pointer in registry.pointers())
        if registry.other_owner(prefix, bundle) == bundle.resolve()
    ]
    return InputError(
        f"{bundle} has no environment of its own",
        details=earlier,
        hint=f"run `{install}`; if it is installed elsewhere, give that --prefix once",
    )


def require_own(bundle: Path, prefix: Path, reporter: Reporter, *, force: bool) -> None:
    """`force` counts only for an environment that --prefix has named."""
    owner = registry.other_owner(prefix, bundle)
    if owner and not force:
        raise InputError(
            f"the environment at {prefix} belongs to another bundle, last seen at {owner}",
            hint="leave out --prefix to use this project's own, "
            f"or give --prefix {quoted(prefix)} --force to take that one from it",
        )
    if owner:
        reporter.warning(f"Taking over {prefix}, which belonged to {owner}.")


def remember(bundle: Path, place: Place) -> None:
    target = place.target
    registry.remember(place.prefix, bundle, target.label, target.spec.name, chosen=place.chosen)


def receipt_for(
    bundle: Path, folder: Path, place: Place, provided: Provided, *, allow_cpu: bool
) -> Receipt:
    """`folder` holds the target's generated files."""
    receipt = Receipt(
        prefix=str(place.prefix),
        bundle="",
        stamp=stamp(folder),
        pip=sorted(name for manager, name in provided if manager == "pip"),
        conda=sorted(name for manager, name in provided if manager == "conda"),
        allow_cpu=allow_cpu,
        connected=_connection(bundle, place.target),
        versions={spelled(key): version for key, version in sorted(provided.items()) if version},
    )
    return _owned(receipt, bundle, place)


def _connection(bundle: Path, target: LockedTarget) -> str:
    """Changes when the front ends must be connected again. R is connected beside the bundle."""
    script = file_digest(target.folder(bundle), CONNECT_SCRIPT)
    return f"{script} {bundle.resolve()}" if script else ""


def _owned(receipt: Receipt, bundle: Path, place: Place) -> Receipt:
    return receipt._replace(
        bundle=str(bundle.resolve()),
        target=place.target.label,
        name=place.target.spec.name,
        chosen=place.chosen,
        owner=owner_now(bundle, place.prefix),
    )


def renew_claim(bundle: Path, place: Place) -> None:
    """Record where the owner is now. It must have been shown to be this bundle."""
    remember(bundle, place)
    if old := read_receipt(place.prefix):
        new = _owned(old, bundle, place)
        # Only installing another target makes the environment that target's.
        new = new._replace(target=old.target) if old.name else new
    else:
        lock, held = place.target.lock, pip_packages(place.prefix)
        provided = {("pip", name): "" for name in lock.pip_versions if name in held}
        provided |= {("conda", name): "" for name in lock.conda_versions}
        new = receipt_for(bundle, place.target.folder(bundle), place, provided, allow_cpu=False)
    if new != old:
        with suppress(OSError):  # It may be its administrator's.
            registry.write_receipt(place.prefix, new)


def is_from_a_bundle(prefix: Path, bundle: Path | None) -> bool:
    """The hook shows it. conda-lock installs none, and then the bundle's own pins must."""
    folders = layout.site_packages(prefix)
    if read_receipt(prefix) or any(any(f.glob("envgen_hook*")) for f in folders):
        return True
    held = {name: package.versions for name, package in pip_packages(prefix).items()}
    record = read_record(bundle) if bundle else None
    return any(
        all(version in held.get(name, ()) for name, version in target.lock.pip_versions.items())
        for target in (record.targets if record else ())
    )
