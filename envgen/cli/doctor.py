"""`envgen doctor`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from envgen.base.folders import user_path
from envgen.cli import options
from envgen.cli.bundles import finish_with_findings
from envgen.cli.output import Console, line
from envgen.errors import ExitCode, InputError
from envgen.findings import has_error


def doctor(
    log: Annotated[
        Path | None,
        typer.Argument(
            metavar="[LOG]",
            help="A log file, or - for standard input. Default: examine an environment.",
            allow_dash=True,
        ),
    ] = None,
    python: Annotated[
        Path | None,
        typer.Option(
            "--python",
            metavar="EXE",
            help="The Python or folder to examine. Default: the active one.",
        ),
    ] = None,
    report: Annotated[
        bool, typer.Option("--report", help="Print Markdown for a bug report, without user names.")
    ] = False,
    timeout: Annotated[
        int | None,
        typer.Option(
            "--timeout", metavar="SECONDS", min=1, max=86400, help="How long each check may take."
        ),
    ] = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Name the cause of a fault, and its fix. Offline.

    It reads a log, or probes an environment, whoever made it. Nothing is changed.

    \b
    Examples:
      envgen doctor
      envgen doctor train.log
      python train.py 2>&1 | envgen doctor -
      envgen doctor --python .venv/bin/python --report
    """
    from envgen.doctor import diagnosis, markdown

    if log and python:
        raise InputError("give a log or --python, not both", hint="run doctor once for each")
    if report and as_json:
        raise InputError("--report and --json are two formats", hint="choose one")
    if log is None:
        Console().step("Probing the environment")
        found = diagnosis.examine_environment(python, timeout)
    else:
        if str(log) == "-" and sys.stdin and sys.stdin.isatty():
            Console().notice("Paste the log, then press Ctrl+D (Ctrl+Z and Enter on Windows).")
        found = diagnosis.examine_log(user_path(log))
    if not report:
        finish_with_findings(found.findings, as_json)
        return
    line(markdown.as_markdown(found.findings, found.facts))
    if has_error(found.findings):
        raise typer.Exit(ExitCode.FAULT)
