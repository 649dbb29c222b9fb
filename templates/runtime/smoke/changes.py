"""After `envgen add` or `remove`, only what the change can affect is tried."""

import os
import re

from .expected import EXPECTED


def changed_packages():
    """The names that envgen has just installed, changed or removed. None in a whole run."""
    names = os.environ.get("ENVGEN_SMOKE_CHANGED")
    return None if names is None else set(filter(None, names.split(",")))


def is_affected(name, installed):
    changed = changed_packages()
    if changed is None:
        return True
    # A package may import one that it does not declare, and that is now gone. TensorBoard does not.
    is_any_gone = not changed <= set(EXPECTED["packages"])
    return (is_any_gone and name != "tensorboard") or bool(changed & _with_needs(name, installed))


def _with_needs(name, installed):
    found, waiting = set(), [name]
    while waiting:
        name = waiting.pop()
        if name not in found:
            found.add(name)
            waiting += _needs_of(installed[name]) if name in installed else ()
    return found


def _needs_of(package):
    try:
        with open(os.path.join(package.record, "METADATA"), encoding="utf-8") as file:
            names = re.findall(r"(?m)^Requires-Dist: *([\w.-]+)(?!.*extra *==)", file.read())
    except (OSError, ValueError):
        return []
    return [re.sub(r"[-_.]+", "-", name).lower() for name in names]
