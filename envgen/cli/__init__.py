"""The command line: it parses and prints, and leaves the work to envgen.api."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from pathlib import Path
from typing import Any

import typer

from envgen.cli import output, running
from envgen.errors import EnvgenError, ExitCode, InputError, ToolError, explained, redact


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A cp1252 console cannot show every path or name.
            stream.reconfigure(errors="backslashreplace")
    # Without this, print() would send messages to standard output.
    sys.stderr = sys.stderr or Path(os.devnull).open("w")  # noqa: SIM115
    try:
        with explained():
            status = _run()
    except EnvgenError as error:
        output.show_error(error)
        status = _fail(error)
    except KeyboardInterrupt:
        status = ExitCode.INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        status = ExitCode.FAULT
    finally:
        output.end_progress()
    sys.exit(status)


def _run() -> int:
    if sys.stdout is None:
        raise ToolError("standard output is closed", hint="send it to a file in place of >&-")
    if sys.argv[1:2] == ["run"] and sys.argv[2:] and not sys.argv[2].startswith("-"):
        # With no option of ours to read, the command need not wait for the other commands to load.
        running.run(sys.argv[2:])
    from envgen.cli.app import app

    command = typer.main.get_command(app)
    try:
        status = command(prog_name="envgen", windows_expand_args=False, standalone_mode=False)
    except typer.TyperException as error:
        return _bad_usage(error)
    sys.stdout.flush()
    return int(status or ExitCode.OK)


def _bad_usage(error: Any) -> int:
    """typer's own wording, which quotes what was typed."""
    shown = io.StringIO()
    error.show(shown)
    sys.stderr.write(redact(shown.getvalue()))
    return _fail(InputError(error.format_message(), hint="add --help to see the options"))


def _fail(error: EnvgenError) -> int:
    try:
        if sys.stdout:
            # After `run`, the option would be another program's.
            command = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
            if "--json" in sys.argv and command != "run":
                output.show_json({"error": error.to_json()})
            sys.stdout.flush()
    except OSError:
        _discard_output()
    return error.exit_code


def _discard_output() -> None:
    """Or Python would try to write it again as it exits."""
    with contextlib.suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
