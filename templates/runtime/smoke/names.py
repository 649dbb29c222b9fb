"""The names stage: whether the libraries have the names that the project's code uses."""

import importlib
import os
import re
import types
import warnings

from ..shared.installed import module_names
from .changes import changed_packages
from .core import BUNDLE, Failed, ProjectFault, Skipped, counted, envgen, listing, stage, task
from .expected import EXPECTED


def _missing_part(name):
    """The start of a dotted name, up to its first part that is not there. None if all are."""
    parts, holder = name.split("."), None
    for count, part in enumerate(parts, 1):
        start = ".".join(parts[:count])
        try:
            holder = _member(holder, part, start)
        except Exception:  # A module that is loaded lazily can raise anything.
            return start
        # What another object holds, such as FLAGS.batch_size, only the running code knows.
        if not isinstance(holder, (types.ModuleType, type)):
            break
    return None


def _member(holder, part, name):
    try:
        return getattr(holder, part)
    except AttributeError:
        return importlib.import_module(name)


@task
def find_missing(names):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {name: _missing_part(name) for name in names}


def _source_of(file):
    """The text of a project's file, which lies in a folder around the bundle. None if none does."""
    folder, name = os.environ.get("ENVGEN_SMOKE_BUNDLE", BUNDLE), re.sub(r" cell \d+$", "", file)
    while not os.path.isfile(os.path.join(folder, name)):
        if folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)
    with open(os.path.join(folder, name), encoding="utf-8", errors="replace") as source:
        return source.read()


def _is_still_used(name, file):
    """The uses were read when the bundle was made, and the user may have mended one since."""
    source = _source_of(file)
    return source is None or bool(re.search(r"\b{}\b".format(name.rpartition(".")[2]), source))


def _affected_uses(run):
    changed = changed_packages()
    if changed is None or not changed <= set(run.packages):
        return EXPECTED["uses"]
    modules = {module for name in changed for module in module_names(name, run.packages[name])}
    return [use for use in EXPECTED["uses"] if use[0].partition(".")[0] in modules]


@stage("names")
def check_names(run):
    uses = _affected_uses(run)
    if not uses:
        raise Skipped("the change affects none of the libraries that the project's code uses")
    names = sorted({name for name, _, _ in uses})
    try:
        missing = run.try_out(find_missing, [names], "a library")
    except Failed as failure:
        raise Skipped("the names could not be looked up: " + failure.cause) from None
    places = {}
    for name, file, line in uses:
        if missing[name] and _is_still_used(missing[name], file):
            places.setdefault(missing[name], "{}:{}".format(file, line))
    if places:
        found = sorted("{} uses {}".format(place, name) for name, place in places.items())
        raise ProjectFault(
            "not in this environment: " + listing(found),
            "if you run that code, change it, or choose versions that suit its file: "
            + envgen("make --from FILE"),
        )
    number = sum(not part for part in missing.values())
    return "found {} that the project's code uses".format(counted(number, "name"))
