"""The project stage: the packages that come from a folder, such as the project's own."""

import glob
import importlib.util
import os

from ..shared.installed import module_names, recorded_files
from .changes import is_affected
from .core import Failed, ProjectFault, Skipped, envgen, listing, stage, task
from .expected import EXPECTED
from .packages import cure_for_missing, main_modules, missing_module


def _lines_of(path):
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read().splitlines()
    except OSError:
        return []


def _offered_modules(name, package):
    """An editable package's record lists no module, only a .pth file that leads to its folder."""
    listed = _lines_of(os.path.join(package.record, "top_level.txt"))
    if listed:
        return listed
    paths = [path for path, _ in recorded_files(package) or () if path.endswith(".pth")]
    folders = [line for path in paths for line in _lines_of(path) if os.path.isdir(line)]
    modules = module_names(name, package)
    for folder in map(glob.escape, folders):
        found = glob.glob(os.path.join(folder, "*", "__init__.py"))
        modules |= {os.path.basename(os.path.dirname(path)) for path in found}
        if glob.glob(os.path.join(folder, name.replace("-", "_") + ".py")):
            modules.add(name.replace("-", "_"))
    return modules


@task
def import_own(name, modules, scratch):
    """Returns those that it imported. A lone file such as train.py may start work when it is."""
    os.chdir(scratch)
    imported = []
    for module in modules:
        found = importlib.util.find_spec(module)
        if found is None or found.submodule_search_locations or module == name.replace("-", "_"):
            importlib.import_module(module)
            imported.append(module)
    return imported


def _try_own(run, name):
    """The modules that were imported. Raises ProjectFault."""
    package = run.packages.get(name)
    if package is None:
        raise ProjectFault(
            "{} is not installed".format(name),
            "run {}, which builds it and shows why if it cannot".format(envgen("sync")),
        )
    modules = main_modules(name, _offered_modules(name, package))
    try:
        return run.try_out(import_own, [name, modules, run.scratch], name)
    except Failed as failure:
        missing = missing_module(failure)
        if missing in modules:
            fix = "check that its folder is still there, then run " + envgen("sync")
        elif missing:
            fix = "{}, then {}".format(cure_for_missing(missing), envgen("sync"))
        else:
            fix = "mend the line that the log ends with, or give the log to envgen doctor"
        cause = "{} does not import: {}".format(name, failure.cause)
        raise ProjectFault(cause, fix, failure.log) from None


@stage("project")
def check_project(run):
    folders = sorted(name for name, kind in EXPECTED["direct"].items() if kind == "folder")
    affected = [name for name in folders if is_affected(name, run.packages)]
    if not affected:
        raise Skipped("the change affects no package from a folder")
    imported, faults = [], []
    for name in affected:
        try:
            imported += _try_own(run, name)
        except ProjectFault as fault:
            faults.append(fault)
    if faults:
        fixes = sorted({fault.fix for fault in faults})
        log = "\n".join(fault.log for fault in faults if fault.log)
        raise ProjectFault(listing([fault.cause for fault in faults]), "; ".join(fixes), log)
    if not imported:
        raise Skipped("installed, with only scripts, which an import would run")
    return "imported, not used: " + ", ".join(imported)
