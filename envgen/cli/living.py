"""The commands for an environment after its first day."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from envgen import api
from envgen.base.wording import quoted, size
from envgen.bundle.finding import command_for
from envgen.cli import options, views
from envgen.cli.output import Console, command, heading, say, show_json, table
from envgen.errors import ExitCode, InputError
from envgen.target.options import parse_index

if TYPE_CHECKING:
    from envgen.commands.edit import Edited

_MOST_ASKERS = 4
Editable = Annotated[
    list[str] | None,
    typer.Option(
        "--editable", "-e", metavar="DIR", help="A package that is imported from its own folder."
    ),
]


def add(
    packages: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PACKAGE...",
            help='A pip requirement, conda:SPEC, a folder, a wheel, or "NAME @ ADDRESS".',
        ),
    ] = None,
    editable: Editable = None,
    indexes: options.Indexes = None,
    bundle: options.BundleOption = None,
    prefix: options.Prefix = None,
    venv: options.Venv = False,
    label: options.Label = None,
    no_sync: options.NoSync = False,
    force: options.TakeOver = False,
    allow_cpu: options.AllowCpu = False,
    offline: options.Offline = False,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Add packages to the bundle and its environment.

    If anything fails, neither has changed.

    \b
    Examples:
      envgen add pandas "scikit-learn>=1.5"
      envgen add conda:ffmpeg --no-sync
      envgen add -e .
      envgen add labtools --index lab=https://pypi.example.org/simple
    """
    edited = api.add(
        _typed(packages, editable),
        bundle,
        prefix,
        label=label,
        venv=venv,
        sync=not no_sync,
        force=force,
        allow_cpu=allow_cpu,
        offline=offline,
        indexes=[parse_index(text) for text in indexes or ()],
        reporter=Console(),
    )
    _finish_edit(edited, as_json, no_sync)


def remove(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME...", help="A package that envgen.yml adds, or its path."),
    ] = None,
    editable: Editable = None,
    bundle: options.BundleOption = None,
    prefix: options.Prefix = None,
    venv: options.Venv = False,
    label: options.Label = None,
    no_sync: options.NoSync = False,
    force: options.TakeOver = False,
    allow_cpu: options.AllowCpu = False,
    offline: options.Offline = False,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Take packages out of the bundle and its environment.

    \b
    Examples:
      envgen remove pandas
    """
    edited = api.remove(
        _typed(names, editable),
        bundle,
        prefix,
        label=label,
        venv=venv,
        sync=not no_sync,
        force=force,
        allow_cpu=allow_cpu,
        offline=offline,
        reporter=Console(),
    )
    _finish_edit(edited, as_json, no_sync)


def _typed(packages: list[str] | None, editable: list[str] | None) -> list[str]:
    if not packages and not editable:
        raise InputError("no package was named", hint="give a name such as pandas, or -e .")
    return [*(packages or ()), *(f"-e {folder.strip()}" for folder in editable or ())]


def _finish_edit(edited: Edited, as_json: bool, no_sync: bool) -> None:
    if as_json:
        show_json(edited.to_json())
    else:
        _show_edit(edited, "sync" if no_sync else "install")
    if not edited.ok:
        raise typer.Exit(ExitCode.FAULT)


def _show_edit(edited: Edited, following: str) -> None:
    made, synced = edited.made, edited.synced
    if made.changes:
        views.show_changes(made.changes)
        say()
    if synced and (synced.smoke_test or not made.written):
        # The environment may have changed in more ways than the lock.
        told = {(change.name, _version(change.old)) for change in made.changes}
        further = tuple(c for c in synced.changes if (c.name, _version(c.old)) not in told)
        if further and made.changes:
            say("In the environment, also:")
        views.show_synced(replace(synced, changes=further))
    if made.written and synced:
        say(f"Wrote {made.folder}. Commit it.")
    elif made.written:
        command(f"Wrote {made.folder}. Commit it, then run:", command_for(following, made.folder))
    elif edited.ok:
        say(f"{made.folder} is up to date.")
    else:
        say(f"{made.folder} is unchanged too. After the fix, run this command again.")


def _version(text: str | None) -> str:
    """A change to the lock may also give a build or a source."""
    return (text or "").partition(" ")[0]


def sync(
    bundle: options.Bundle = None,
    prefix: options.Prefix = None,
    venv: options.Venv = False,
    label: options.Label = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Also remove packages that were installed by hand.")
    ] = False,
    force: options.TakeOver = False,
    allow_cpu: options.AllowCpu = False,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Make the environment match the lock.

    It changes only what differs, as after a `git pull`, and tests what that can affect.

    \b
    Examples:
      envgen sync
      envgen sync --exact
    """
    synced = api.sync(
        bundle,
        prefix,
        label=label,
        venv=venv,
        exact=exact,
        force=force,
        allow_cpu=allow_cpu,
        reporter=Console(),
    )
    if as_json:
        show_json(synced.to_json())
    else:
        views.show_synced(synced)
    if not synced.ok:
        raise typer.Exit(ExitCode.FAULT)


def list_(
    bundle: options.Bundle = None,
    environments: Annotated[
        bool, typer.Option("--environments", help="List what envgen has installed on this machine.")
    ] = False,
    prefix: options.Prefix = None,
    venv: options.Venv = False,
    label: options.Label = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """List the locked packages, and who asked for each.

    \b
    Examples:
      envgen list
      envgen list --environments
    """
    if environments:
        _list_environments(as_json)
        return
    packages = api.list_packages(bundle, prefix, label=label, venv=venv, reporter=Console())
    if as_json:
        show_json({"packages": [package.to_json() for package in packages]})
        return
    for target, group in groupby(packages, key=lambda package: package.target):
        if target:
            heading(target)
        rows = [
            (p.name, p.version, p.source_text or p.manager, views.few(p.asked_by, _MOST_ASKERS))
            for p in group
        ]
        table([("Package", "Version", "From", "Asked for by"), *rows])


def _list_environments(as_json: bool) -> None:
    found = api.list_environments()
    if as_json:
        show_json({"environments": [each.to_json() for each in found]})
    elif found:
        rows = [
            (str(e.prefix), size(e.bytes), str(e.bundle or "(gone, or not known)")) for e in found
        ]
        table([("Environment", "Size", "Bundle"), *rows])
    else:
        say("envgen has installed no environment on this machine.")


def pack(
    to: Annotated[Path, typer.Option("--to", metavar="FILE", help="The file to write.")],
    bundle: options.Bundle = None,
    label: options.Label = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Put the bundle and every package in one file.

    It installs on a machine with no network.

    \b
    Examples:
      envgen pack --to project.pack
    """
    packed = api.pack(bundle, to=to, label=label, reporter=Console())
    if as_json:
        show_json(packed.to_json())
    else:
        say(f"Wrote {packed.file}: {packed.packages} packages, {size(packed.bytes)}.")
        command("On the other machine, run:", f"envgen install {quoted(packed.file.name)}")
