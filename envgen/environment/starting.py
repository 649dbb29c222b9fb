"""Find a bundle's environment for a command. Where it is unchanged, no lock is read."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from envgen.base import prefix as layout
from envgen.base import process
from envgen.bundle.finding import is_bundle
from envgen.environment import registry
from envgen.environment.fingerprint import still_matches
from envgen.environment.launching import command_in
from envgen.environment.options import EnvironmentOptions
from envgen.errors import InputError
from envgen.report import Reporter


def launch(
    command: Sequence[str | os.PathLike[str]],
    bundle: Path,
    options: EnvironmentOptions,
    reporter: Reporter,
) -> tuple[list[str], process.Variables]:
    """The command with its program found, and the variables to start it with."""
    if not command or isinstance(command, str):
        raise InputError(
            "there is no command to run", hint="for example: envgen run python train.py"
        )
    if (prefix := _unchanged(bundle, options)) is None:
        from envgen.environment.readiness import ready_prefix

        prefix = ready_prefix(bundle, options, reporter)
    return command_in(prefix, command, bundle)


def _unchanged(bundle: Path, options: EnvironmentOptions) -> Path | None:
    for pointer in registry.pointers_of(bundle) if is_bundle(bundle) else ():
        prefix = Path(pointer.prefix)
        is_named = options.prefix is None or options.prefix.resolve() == prefix
        is_of_kind = not options.venv or not layout.is_conda(prefix)
        if is_named and is_of_kind and options.label in (None, pointer.target):
            is_ready = not registry.is_unfinished(prefix) and still_matches(bundle, prefix)
            return prefix if is_ready else None
    return None
