"""`envgen run`."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from envgen.base import process
from envgen.base.folders import user_path
from envgen.bundle.finding import bundle_above
from envgen.cli import options, views
from envgen.cli.output import Console, bullets, say, show_error
from envgen.environment.options import EnvironmentOptions
from envgen.environment.starting import launch

# Everything after the command's first word is the command's own.
RUN_SETTINGS = {"allow_interspersed_args": False}


def run(
    command: Annotated[list[str], typer.Argument(metavar="COMMAND...", help="With its arguments.")],
    bundle: options.BundleOption = None,
    prefix: options.Prefix = None,
    venv: options.Venv = False,
    label: options.Label = None,
    fix: Annotated[
        bool,
        typer.Option(
            "--fix",
            help="If the environment makes the command fail, mend the bundle and try again. "
            "The command may run more than once.",
        ),
    ] = False,
    verbose: options.Verbose = False,
) -> None:
    """Run a command in the environment.

    It needs no conda and no activation, and works from any folder below the project.

    \b
    Examples:
      envgen run python train.py --epochs 3
      envgen run --fix python train.py --epochs 1
      envgen run tensorboard --logdir logs
    """
    where = EnvironmentOptions(prefix and user_path(prefix), venv, label)
    folder = user_path(bundle or bundle_above())
    if fix:
        _run_and_fix(command, folder, where)
    process.hand_over(*launch(command, folder, where, Console()))


def _run_and_fix(command: list[str], bundle: Path, where: EnvironmentOptions) -> NoReturn:
    """Standard output is the command's alone."""
    from envgen.commands.fix import described, run_and_fix  # A plain `run` need not wait for it.

    fixed = run_and_fix(command, bundle, where, Console())
    with redirect_stdout(sys.stderr):
        if fixed.finding:
            say()
            views.show_findings([fixed.finding])
        if fixed.obstacle:
            show_error(fixed.obstacle)
        if fixed.kept:
            outcome = "It still fails, but gets further with" if fixed.status else "It runs with"
            say(f"{outcome} these changes, which {bundle} now has:")
            bullets(map(described, fixed.kept))
        elif fixed.status:
            say(f"{bundle} and its environment are unchanged.")
    raise typer.Exit(_as_a_shell_has_it(fixed.status))


def _as_a_shell_has_it(status: int) -> int:
    """A signal is 128 and its number. Python cannot exit with Windows' codes unless signed."""
    return 128 - status if status < 0 else status - 2**32 if status >= 2**31 else status
