"""The commands for an environment after its first day."""

from __future__ import annotations

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from envgen import api
from envgen.base.folders import user_path
from envgen.base.wording import quoted, size
from envgen.bundle.finding import bundle_above, command_for
from envgen.cli import options, views
from envgen.cli.output import Console, heading, say, show_json, table
from envgen.errors import ExitCode

if TYPE_CHECKING:
    from envgen.commands.edit import Edited

# Everything after the command's first word is the command's own.
RUN_SETTINGS = {"allow_interspersed_args": False}
_MOST_ASKERS = 4


def run(
    command: Annotated[list[str], typer.Argument(metavar="COMMAND...", help="With its arguments.")],
    bundle: options.BundleOption = None,
    prefix: options.Prefix = None,
    venv: options.Venv = False,
    label: options.Label = None,
    verbose: options.Verbose = False,
) -> None:
    """Run a command in the environment.

    It needs no conda and no activation, and works from any folder below the project.

    \b
    Examples:
      envgen run python train.py --epochs 3
      envgen run tensorboard --logdir logs
    """
    from envgen.base import process
    from envgen.commands.run import launch

    folder, place = user_path(bundle or bundle_above()), prefix and user_path(prefix)
    process.hand_over(*launch(command, folder, place, Console(), label=label, venv=venv))


def add(
    packages: Annotated[
        list[str], typer.Argument(metavar="PACKAGE...", help="A pip requirement, or conda:SPEC.")
    ],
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
    """
    edited = api.add(
        packages,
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


def remove(
    names: Annotated[
        list[str], typer.Argument(metavar="NAME...", help="A package that envgen.yml adds.")
    ],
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
        names,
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


def _finish_edit(edited: Edited, as_json: bool, no_sync: bool) -> None:
    made, synced = edited.made, edited.synced
    if as_json:
        show_json(edited.to_json())
    else:
        if made.changes:
            views.show_changes(made.changes)
            say()
        if synced and (synced.smoke_test or not made.written):
            views.show_synced(synced, Console().shows_progress, with_changes=not made.changes)
        if made.written:
            following = command_for("sync" if no_sync else "install", made.folder)
            then = "" if synced else f", then run: {following}"
            say(f"Wrote {made.folder}. Commit it{then or '.'}")
        elif edited.ok:
            say(f"{made.folder} is up to date.")
        else:
            say(f"{made.folder} is unchanged too. After the fix, run this command again.")
    if not edited.ok:
        raise typer.Exit(ExitCode.FAULT)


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
    console = Console()
    synced = api.sync(
        bundle,
        prefix,
        label=label,
        venv=venv,
        exact=exact,
        force=force,
        allow_cpu=allow_cpu,
        reporter=console,
    )
    if as_json:
        show_json(synced.to_json())
    else:
        views.show_synced(synced, console.shows_progress, with_changes=True)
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
        rows = [(p.name, p.version, p.manager, _few(p.asked_by)) for p in group]
        table([("Package", "Version", "From", "Asked for by"), *rows])


def _few(names: tuple[str, ...]) -> str:
    more = len(names) - _MOST_ASKERS
    return ", ".join(names) if more < 2 else f"{', '.join(names[:_MOST_ASKERS])} and {more} more"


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
        say(f"On the other machine, run: envgen install {quoted(packed.file.name)}")
