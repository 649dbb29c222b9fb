"""reticulate falls back on the environment called r-tensorflow, whichever project's that is."""

import contextlib
import json
import os
import sys

_RECORDS = os.path.join(sys.prefix, "etc", "envgen")


def refuse_another_project():
    """Raises ImportError if R works in a project that this environment does not serve."""
    try:
        project = _foreign_project()
    except (OSError, ValueError, LookupError, TypeError):
        return  # It was never connected, so nothing says whose it is.
    if project:
        message = (
            "R is working in the project {0}, and has started the Python of another project, {1}."
            " In {0}, run `envgen install` if you have not, and start R with `envgen run R` or"
            " `envgen run Rscript`. Do not run install_tensorflow() or install_keras(): they"
            " would delete the other project's environment.".format(project, sys.prefix)
        )
        # R's keras and tensorflow put an error of their own in this one's place.
        sys.stderr.write("envgen: {}\n".format(message))
        raise ImportError(message)


def _foreign_project():
    files = [
        entry["path"]
        for entry in _record("connections.json")
        if os.path.basename(entry["path"]).startswith(".Renviron")
    ]
    own = {_resolved(os.path.dirname(path)) for path in files if os.path.exists(path)}
    # If its project has moved, the .Renviron that led R here has moved along.
    if not files or (not own and "RETICULATE_PYTHON" in os.environ):
        return None
    with contextlib.suppress(OSError):  # Only `envgen install` writes this one.
        own.add(_resolved(_record("installed.json")["bundle"]))
    folder, home = os.getcwd(), _resolved(os.path.expanduser("~"))
    while folder != os.path.dirname(folder) and _resolved(folder) not in {home, *own}:
        bundle = os.path.join(folder, "" if _is_whole_project(folder) else "gpu-env")
        if os.path.isfile(os.path.join(bundle, "envgen.yml")):
            return None if _resolved(bundle) in own else folder
        folder = os.path.dirname(folder)
    return None


def _is_whole_project(folder):
    return all(os.path.exists(os.path.join(folder, name)) for name in ("envgen.yml", ".git"))


def _record(name):
    with open(os.path.join(_RECORDS, name), encoding="utf-8") as file:
        return json.load(file)


def _resolved(path):
    return os.path.normcase(os.path.realpath(path))
