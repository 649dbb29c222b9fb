"""`envgen uninstall`."""

from __future__ import annotations

from pathlib import Path

from envgen.base.locks import exclusive
from envgen.bundle.finding import is_bundle
from envgen.bundle.open import open_bundle
from envgen.environment import registry, replacement
from envgen.environment.building import tell_of_users_files
from envgen.environment.connect import disconnect
from envgen.environment.location import set_listed
from envgen.environment.options import EnvironmentOptions
from envgen.environment.place import find, is_from_a_bundle, require_own
from envgen.errors import InputError
from envgen.report import Reporter

_WHERE_HINT = "`envgen list --environments` shows what is installed, and --prefix names one"


def uninstall_bundle(
    bundle: Path, options: EnvironmentOptions, reporter: Reporter, *, force: bool
) -> Path:
    """Returns the prefix that was removed."""
    prefix = options.prefix.resolve() if options.prefix else _own_prefix(bundle, options)
    with exclusive(prefix, patience=1):
        replacement.recover(prefix, reporter)
        if not prefix.exists():
            raise InputError(f"there is no environment at {prefix}", hint=_WHERE_HINT)
        replacement.require_removable(prefix, bundle)
        if not is_from_a_bundle(prefix, bundle):
            raise InputError(
                f"{prefix} was not made from a bundle, so envgen will not delete it",
                hint="remove it with the tool that made it",
            )
        # Outside any project, --prefix is all that can say which environment is meant.
        if is_bundle(bundle):
            require_own(bundle, prefix, reporter, force=force and options.prefix is not None)
        disconnect(prefix, reporter)
        with replacement.replacing(prefix, reporter):
            set_listed(prefix, listed=False)
        registry.forget(prefix)
        tell_of_users_files(prefix, reporter)
    return prefix


def _own_prefix(bundle: Path, options: EnvironmentOptions) -> Path:
    if place := find(bundle, open_bundle(bundle)[1], options):
        return place.prefix
    raise InputError(f"{bundle} has no environment of its own", hint=_WHERE_HINT)
