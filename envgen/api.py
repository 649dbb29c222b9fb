"""envgen for Python programs. Each function does what the command of the same name does.

Failures raise `EnvgenError`, whose `exit_code` is the command's exit status. Imports are inside
the functions so that each command loads only what it needs.
"""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from envgen.base.folders import user_path
from envgen.bundle.finding import DEFAULT_BUNDLE as DEFAULT_BUNDLE
from envgen.bundle.finding import bundle_above, bundle_here
from envgen.environment.options import EnvironmentOptions
from envgen.errors import InputError, explained
from envgen.report import QUIET, Reporter
from envgen.target.options import Index, Target

if TYPE_CHECKING:
    from envgen.commands.edit import Edited
    from envgen.commands.list import ListedEnvironment, ListedPackage
    from envgen.commands.pack import Packed
    from envgen.environment.building import Installed
    from envgen.environment.changing import Synced
    from envgen.findings import Finding
    from envgen.model.plan import Plan
    from envgen.resolve.draft import Made
    from envgen.resolve.request import Request

Location = str | PathLike[str]


@explained()
def plan(
    target: Target | None = None,
    bundle: Location | None = None,
    *,
    label: str | None = None,
    from_smi: Location | None = None,
    from_files: Sequence[Location] = (),
    strict: bool = False,
    extras: Sequence[str] = (),
    groups: Sequence[str] = (),
    reporter: Reporter = QUIET,
) -> list[Plan]:
    """Choose a stack for each target, offline. `target` goes on top of the bundle's envgen.yml."""
    from envgen.commands.plan import plan_bundle

    return plan_bundle(
        _request(target, bundle, label, from_smi, from_files, strict, extras, groups),
        _maybe(bundle),
        reporter,
    )


@explained()
def make(
    target: Target | None = None,
    bundle: Location = DEFAULT_BUNDLE,
    *,
    label: str | None = None,
    from_smi: Location | None = None,
    from_files: Sequence[Location] = (),
    strict: bool = False,
    extras: Sequence[str] = (),
    groups: Sequence[str] = (),
    latest: bool = False,
    offline: bool = False,
    reporter: Reporter = QUIET,
) -> Made:
    """Choose, solve and write the bundle. `target` is saved in its envgen.yml."""
    from envgen.commands.make import make_bundle

    request = _request(target, bundle, label, from_smi, from_files, strict, extras, groups)
    return make_bundle(request, _path(bundle), reporter, latest=latest, offline=offline)


@explained()
def update(
    bundle: Location = DEFAULT_BUNDLE,
    packages: Sequence[str] = (),
    *,
    stack: bool = False,
    dry_run: bool = False,
    offline: bool = False,
    refresh: bool = False,
    reporter: Reporter = QUIET,
) -> Made:
    """Move the named pins, or all. `stack` allows another TensorFlow minor.

    `refresh` moves none, and writes this envgen's hook, smoke test and other generated files.
    """
    from envgen.commands.update import refresh_bundle, update_bundle

    if refresh and (packages or stack):
        raise InputError(
            "--refresh moves no pin, and --package and --stack do",
            hint="leave out --refresh: every update also writes the generated files anew",
        )
    if refresh:
        return refresh_bundle(_path(bundle), reporter, dry_run=dry_run)
    return update_bundle(
        _path(bundle), packages, reporter, stack=stack, dry_run=dry_run, offline=offline
    )


@explained()
def check(
    bundle: Location = DEFAULT_BUNDLE, prefix: Location | None = None, *, label: str | None = None
) -> list[Finding]:
    """Is the bundle current and untouched, and does the environment at `prefix` match it?"""
    from envgen.commands.check import check_bundle

    return check_bundle(_path(bundle), _maybe(prefix), label)


@explained()
def install(
    bundle: Location = DEFAULT_BUNDLE,
    prefix: Location | None = None,
    *,
    label: str | None = None,
    venv: bool = False,
    force: bool = False,
    allow_cpu: bool = False,
    out: Location | None = None,
    reporter: Reporter = QUIET,
) -> Installed:
    """Create the environment, connect its front ends and run the smoke test.

    `bundle` may be a pack's file. Its bundle is then unpacked into `out`, or into gpu-env.
    """
    from envgen.environment import installing

    if _path(bundle).is_file():
        from envgen.commands.pack import install_pack

        return install_pack(
            _path(bundle),
            _maybe(out) or bundle_here(),
            reporter,
            prefix=_maybe(prefix),
            label=label,
            venv=venv,
            force=force,
            allow_cpu=allow_cpu,
        )
    if out is not None:
        raise InputError("--out is only for a pack's file", hint="--prefix places the environment")
    options = EnvironmentOptions(_maybe(prefix), venv, label)
    return installing.install(_path(bundle), options, reporter, force=force, allow_cpu=allow_cpu)


@explained()
def uninstall(
    bundle: Location = DEFAULT_BUNDLE,
    prefix: Location | None = None,
    *,
    label: str | None = None,
    venv: bool = False,
    force: bool = False,
    reporter: Reporter = QUIET,
) -> Path:
    """Remove the environment and its connections. Returns where it was.

    With `force`, `prefix` may be another bundle's.
    """
    from envgen.commands.uninstall import uninstall_bundle

    options = EnvironmentOptions(_maybe(prefix), venv, label)
    return uninstall_bundle(_path(bundle), options, reporter, force=force)


@explained()
def run(
    command: Sequence[Location],
    bundle: Location | None = None,
    prefix: Location | None = None,
    *,
    label: str | None = None,
    venv: bool = False,
    reporter: Reporter = QUIET,
) -> int:
    """Run a command in the environment, on this program's streams. Returns its exit status."""
    from envgen.base import process
    from envgen.environment.starting import launch

    options = EnvironmentOptions(_maybe(prefix), venv, label)
    return process.attached(*launch(command, _nearest(bundle), options, reporter))


@explained()
def add(
    packages: Sequence[str],
    bundle: Location | None = None,
    prefix: Location | None = None,
    *,
    label: str | None = None,
    venv: bool = False,
    sync: bool = True,
    force: bool = False,
    allow_cpu: bool = False,
    offline: bool = False,
    indexes: Sequence[Index] = (),
    reporter: Reporter = QUIET,
) -> Edited:
    """Add packages to envgen.yml, lock, and with `sync` bring the environment along.

    A path starts from the working folder. An index that lists no packages serves these.
    """
    from envgen.commands.edit import adding, edit_bundle
    from envgen.target.typed import as_stored

    return edit_bundle(
        _nearest(bundle),
        adding(as_stored(Target(add=packages, indexes=indexes), _nearest(bundle)), label),
        EnvironmentOptions(_maybe(prefix), venv, label),
        reporter,
        sync=sync,
        force=force,
        allow_cpu=allow_cpu,
        offline=offline,
    )


@explained()
def remove(
    names: Sequence[str],
    bundle: Location | None = None,
    prefix: Location | None = None,
    *,
    label: str | None = None,
    venv: bool = False,
    sync: bool = True,
    force: bool = False,
    allow_cpu: bool = False,
    offline: bool = False,
    reporter: Reporter = QUIET,
) -> Edited:
    """The reverse of `add`. A package is given by its name, or by its path."""
    from envgen.commands.edit import edit_bundle, removing
    from envgen.target.typed import as_stored

    return edit_bundle(
        _nearest(bundle),
        removing(as_stored(Target(add=names), _nearest(bundle)), label),
        EnvironmentOptions(_maybe(prefix), venv, label),
        reporter,
        sync=sync,
        force=force,
        allow_cpu=allow_cpu,
        offline=offline,
    )


@explained()
def sync(
    bundle: Location | None = None,
    prefix: Location | None = None,
    *,
    label: str | None = None,
    venv: bool = False,
    exact: bool = False,
    force: bool = False,
    allow_cpu: bool = False,
    reporter: Reporter = QUIET,
) -> Synced:
    """Make the environment match the lock, by changing only what differs."""
    from envgen.commands.sync import sync_bundle

    options = EnvironmentOptions(_maybe(prefix), venv, label)
    return sync_bundle(
        _nearest(bundle), options, reporter, exact=exact, force=force, allow_cpu=allow_cpu
    )


@explained()
def list_packages(
    bundle: Location | None = None,
    prefix: Location | None = None,
    *,
    label: str | None = None,
    venv: bool = False,
    reporter: Reporter = QUIET,
) -> list[ListedPackage]:
    """`envgen list`: the locked packages, and who asked for each."""
    from envgen.commands import list as listing

    return listing.list_packages(
        _nearest(bundle), EnvironmentOptions(_maybe(prefix), venv, label), reporter
    )


@explained()
def list_environments() -> list[ListedEnvironment]:
    """`envgen list --environments`."""
    from envgen.commands import list as listing

    return listing.list_environments()


@explained()
def pack(
    bundle: Location | None = None,
    *,
    to: Location,
    label: str | None = None,
    reporter: Reporter = QUIET,
) -> Packed:
    """Write one file with the bundle and every package, for a machine with no network."""
    from envgen.commands.pack import pack_bundle

    return pack_bundle(_nearest(bundle), user_path(to), label, reporter)


@explained()
def diagnose(
    log: Location | None = None, *, text: str | None = None, python: Location | None = None
) -> list[Finding]:
    """`envgen doctor` on a log file, on a log's text, or else on an environment."""
    from envgen.doctor import diagnosis

    if sum(source is not None for source in (log, text, python)) > 1:
        raise InputError("give only one of log, text and python", hint="diagnose each in turn")
    if text is not None:
        return diagnosis.diagnose_text(text)
    if log is not None:
        return diagnosis.diagnose_log(user_path(log))
    return diagnosis.diagnose_environment(_maybe(python))


def _path(location: Location) -> Path:
    """People name envgen.yml where its folder is meant."""
    path = user_path(location)
    return path.parent if path.name == "envgen.yml" and not path.is_dir() else path


def _nearest(bundle: Location | None) -> Path:
    return bundle_above() if bundle is None else _path(bundle)


def _maybe(location: Location | None) -> Path | None:
    return None if location is None else _path(location)


def _request(
    target: Target | None,
    bundle: Location | None,
    label: str | None,
    from_smi: Location | None,
    from_files: Sequence[Location],
    strict: bool,
    extras: Sequence[str],
    groups: Sequence[str],
) -> Request:
    from envgen.resolve.request import Request
    from envgen.target.typed import as_stored

    files = [user_path(file) for file in from_files]
    stored = as_stored(target or Target(), _maybe(bundle) or bundle_here())
    return Request(stored, label, _maybe(from_smi), files, strict, extras, groups)
