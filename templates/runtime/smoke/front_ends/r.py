"""Runs smoke_test.R with the project's .Renviron, which decides which Python R starts."""

import contextlib
import os
import re
import shutil
import sys

from ..core import BUNDLE, Failed, Skipped
from .shared import (
    CONNECT,
    compare_report,
    connected_file,
    last_lines,
    not_activated,
    probe_code,
    run_program,
)

_R_PACKAGES_MISSING = 3


def find_rscript(own):
    if own:
        folders = [os.path.join(sys.prefix, "bin"), os.path.join(sys.prefix, "lib", "R", "bin")]
    else:
        folders = os.environ.get("PATH", os.defpath).split(os.pathsep)
        folders += [os.path.join(home, "bin") for home in _r_homes() if home]
    return shutil.which("Rscript", path=os.pathsep.join(folders))


def _r_homes():
    """R's installers for Windows and macOS leave PATH alone."""
    yield os.environ.get("R_HOME")
    yield "/Library/Frameworks/R.framework/Resources"
    if os.name == "nt":
        import winreg

        for root in (winreg.HKEY_CURRENT_USER, winreg.HKEY_LOCAL_MACHINE):
            with contextlib.suppress(OSError), winreg.OpenKey(root, r"Software\R-core\R") as key:
                yield winreg.QueryValueEx(key, "InstallPath")[0]


def _folder_like_the_project(run, package):
    """In the project itself, R would run its .Rprofile, and Python its numpy.py."""
    names = (".Renviron", ".Renviron.envgen")
    project = os.path.dirname(connected_file("r", *names))
    paths = [os.path.join(project, name) for name in names]
    if not os.path.exists(paths[0]):
        paths[0] = os.path.expanduser("~/.Renviron")
    folder = os.path.join(run.scratch, package)
    os.mkdir(folder)
    with open(os.path.join(folder, ".Renviron"), "wb") as joined:
        for path in filter(os.path.exists, paths):
            with open(path, "rb") as part:
                joined.write(part.read() + b"\n")
    return folder


def check_r(run, package, settings):
    script = os.path.join(BUNDLE, "install_packages.R").replace(os.sep, "/")
    install = 'in R, run source("{}"), then run smoke_test.py again'.format(script)
    rscript = find_rscript(settings["with_r"])
    if rscript is None:
        raise Skipped("found no R. Install it or put Rscript on PATH; then, " + install)
    folder = _folder_like_the_project(run, package)
    code, report = probe_code(run, "r-" + package, trains=False)
    command = [rscript, os.path.join(BUNDLE, "smoke_test.R"), package, "--allow-cpu"]
    command += ["--list-only"] if run.options.list_only else []
    variables = dict(not_activated(run), ENVGEN_PROBE=code)
    if settings["with_r"] and os.name == "nt":  # conda's R finds its own DLLs only through PATH.
        variables["PATH"] = os.path.join(sys.prefix, "Library", "bin") + ";" + variables["PATH"]
    status, output = run_program(command, variables, folder, run.patience)
    said = dict(re.findall(r"(?m)^(cause|fix|versions): (.*)$", output))
    if status == _R_PACKAGES_MISSING and "cause" in said:
        raise Skipped("{} ({}): {}".format(said["cause"], rscript, install))
    if status != 0 or not os.path.exists(report):
        cause = said.get("cause", "{} ended with status {}".format(rscript, status))
        raise Failed(cause, said.get("fix", install), last_lines(output))
    return compare_report(run, said["versions"], report, CONNECT)
