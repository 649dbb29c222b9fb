"""From a GPU name to a pinned TensorFlow environment with a smoke test."""

from importlib import import_module
from typing import TYPE_CHECKING

from envgen.api import (
    add,
    check,
    diagnose,
    install,
    list_environments,
    list_packages,
    make,
    pack,
    plan,
    remove,
    run,
    sync,
    uninstall,
    update,
)
from envgen.errors import EnvgenError, InputError, NoFitError, ToolError
from envgen.findings import Finding
from envgen.report import Reporter
from envgen.target.options import Index, Target

if TYPE_CHECKING:
    from envgen.commands.edit import Edited
    from envgen.commands.install import Installed
    from envgen.commands.list import ListedEnvironment, ListedPackage
    from envgen.commands.pack import Packed
    from envgen.commands.sync import Synced
    from envgen.model.plan import Plan
    from envgen.resolve.draft import Made

__version__ = "0.1.0"
__all__ = [
    "Edited",
    "EnvgenError",
    "Finding",
    "Index",
    "InputError",
    "Installed",
    "ListedEnvironment",
    "ListedPackage",
    "Made",
    "NoFitError",
    "Packed",
    "Plan",
    "Reporter",
    "Synced",
    "Target",
    "ToolError",
    "add",
    "check",
    "diagnose",
    "install",
    "list_environments",
    "list_packages",
    "make",
    "pack",
    "plan",
    "remove",
    "run",
    "sync",
    "uninstall",
    "update",
]
# Loaded at first use, so that a short command does not wait for them.
_RESULTS = {
    "Plan": "model.plan",
    "Made": "commands.make",
    "Installed": "commands.install",
    "Edited": "commands.edit",
    "ListedEnvironment": "commands.list",
    "ListedPackage": "commands.list",
    "Packed": "commands.pack",
    "Synced": "commands.sync",
}


def __getattr__(name: str) -> object:
    if name not in _RESULTS:
        raise AttributeError(f"module 'envgen' has no attribute {name!r}")
    return getattr(import_module(f"envgen.{_RESULTS[name]}"), name)
