"""The commands that take a bundle."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from envgen import api
from envgen.base.wording import listing
from envgen.bundle.finding import bundle_above, bundle_here, command_for
from envgen.cli import options, views
from envgen.cli.output import Console, say, show_json
from envgen.errors import ExitCode
from envgen.findings import Finding, has_error


def finish_with_findings(findings: Sequence[Finding], as_json: bool) -> None:
    if as_json:
        show_json({"findings": [finding.to_json() for finding in findings]})
    else:
        views.show_findings(findings)
    if has_error(findings):
        raise typer.Exit(ExitCode.FAULT)


def install(
    bundle: options.Bundle = None,
    prefix: options.Prefix = None,
    venv: options.Venv = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace an environment, once the new one works.")
    ] = False,
    allow_cpu: options.AllowCpu = False,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="DIR", help="Where a pack's bundle goes. Default: gpu-env."),
    ] = None,
    label: options.Label = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Create the environment and run its smoke test.

    It also connects the declared front ends. It needs no conda and no administrator rights.

    \b
    Examples:
      envgen install
      envgen install gpu-env --venv --prefix .venv-tf
      envgen install project.pack
    """
    installed = api.install(
        bundle or bundle_above(),
        prefix,
        label=label,
        venv=venv,
        force=force,
        allow_cpu=allow_cpu,
        out=out,
        reporter=Console(),
    )
    if as_json:
        show_json(installed.to_json())
    else:
        views.show_installed(installed)
    if not installed.ok:
        raise typer.Exit(ExitCode.FAULT)


def uninstall(
    bundle: options.Bundle = None,
    prefix: options.Prefix = None,
    venv: options.Venv = False,
    label: options.Label = None,
    force: Annotated[
        bool, typer.Option("--force", help="With --prefix: even if it is another bundle's.")
    ] = False,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Remove the environment and disconnect it from R or Jupyter.

    \b
    Examples:
      envgen uninstall
      envgen uninstall --prefix .venv-tf
    """
    folder = bundle or bundle_here()
    removed = api.uninstall(folder, prefix, label=label, venv=venv, force=force, reporter=Console())
    if as_json:
        show_json({"removed": str(removed)})
    else:
        say(
            f"Removed the environment from {removed}."
            if removed.exists()
            else f"Removed {removed}."
        )


def check(
    bundle: options.Bundle = None,
    prefix: options.Prefix = None,
    label: options.Label = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Check that a bundle is current and untouched. Offline.

    With --prefix, also list how that environment has drifted. Nothing is changed.

    \b
    Examples:
      envgen check
      envgen check gpu-env --prefix ~/.conda/envs/tf-gpu
    """
    folder = bundle or bundle_above()
    findings = api.check(folder, prefix, label=label)
    if all(finding.severity == "info" for finding in findings) and not as_json:
        say(f"{folder} is current and untouched" + (f", and {prefix} matches." if prefix else "."))
    finish_with_findings(findings, as_json)


def update(
    bundle: options.Bundle = None,
    packages: Annotated[
        list[str] | None,
        typer.Option("--package", metavar="NAME", help="Move only this pin. Repeatable."),
    ] = None,
    stack: Annotated[
        bool, typer.Option("--stack", help="Allow another TensorFlow, such as 2.22 for 2.21.")
    ] = False,
    refresh: Annotated[
        bool,
        typer.Option("--refresh", help="Write the generated files anew. Changes no version."),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the difference and write nothing.")
    ] = False,
    offline: options.Offline = False,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Upgrade the locked packages, and show the difference.

    \b
    Examples:
      envgen update --package pandas
      envgen update --stack --dry-run
      envgen update --refresh
    """
    console = Console()
    made = api.update(
        bundle or bundle_above(),
        packages or (),
        stack=stack,
        dry_run=dry_run,
        offline=offline,
        refresh=refresh,
        reporter=console,
    )
    if as_json:
        show_json(made.to_json())
    elif made.changes:
        views.show_changes(made.changes)
    elif not refresh:
        say("No package has a newer version that fits.")
    elif not made.written and not dry_run:
        say(f"{made.folder} already has this envgen's files.")
    sync = command_for("sync", made.folder)
    if made.written and made.changes:
        console.notice(f"Test the new set before you commit it: {sync}")
    elif made.written:
        console.notice(f"Wrote {listing(made.written)}. To use them: {sync}")
    elif made.changes or (refresh and dry_run):
        console.notice("Nothing was written.")
