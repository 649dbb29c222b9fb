"""The packages stage: uses each added package that has a known use, and imports the others."""

import importlib
import os
import re
import sys

from ..shared.installed import conda_packages, module_names, recorded_files
from .changes import is_affected
from .core import USES, Failed, Skipped, envgen, listing, stage, task, title
from .expected import EXPECTED
from .tensorboard import tensorboard_has_started

_NEEDS_A_DISPLAY = re.compile(
    r"(?i)lib(GL|EGL|GLU|OpenGL|X\w+|xcb\S*|xkb\w+|glib-2\.0|gthread-2\.0|gtk\S*)\.so|\bDISPLAY\b"
    r"|Qt platform plugin|OpenGL library|Library .GLU?. not found|No Qt bindings|QtBindings"
)
_NOT_ITS_OWN = re.compile(r"_|.*\W|(tests?|docs?|examples?|benchmarks?|scripts|tools|setup|build)$")
_OF_KERAS_2 = re.compile(
    r"(?i)tf[_-]keras|Keras 3|keras\.(src|engine|api|__internal__|backend)|KerasTensor"
)


@task
def try_package(name, modules, scratch):
    os.chdir(scratch)
    if name in USES:
        USES[name]()
    else:
        for module in modules:
            importlib.import_module(module)


def _modules_of(name, run):
    package = run.packages.get(name)
    if package is None:
        paths = [path for path, _ in recorded_files(conda_packages(sys.prefix)[name]) or ()]
        found = (re.search(r"site-packages[\\/](\w+)([\\/]__init__)?\.py$", path) for path in paths)
        modules = {match.group(1) for match in found if match}
    else:
        modules = module_names(name, package)
    return main_modules(name, modules)


def main_modules(name, modules):
    """The module that bears its name, or else all that it offers."""
    own = sorted(module for module in modules if not _NOT_ITS_OWN.match(module))
    return [module for module in own if module.lower() == name.replace("-", "_")] or own


def missing_module(failure):
    found = re.search(r"No module named '(\w+)'", failure.cause)
    return found and found.group(1)


def cure_for_missing(module):
    """An index may hold a stranger's package of a module's name, so only a known one is named."""
    package = EXPECTED["package_of"].get(module)
    if package:
        return envgen("make --add " + package)
    return "find which package has the module {}, and run {}".format(
        module, envgen("make --add PACKAGE")
    )


def _cure(name, failure):
    missing, on_tensorflow = missing_module(failure), EXPECTED["backend"]["name"] == "tensorflow"
    has_keras_3 = EXPECTED["keras_module"] == "keras" and EXPECTED["packages"]["keras"][0] != "2"
    if "pkg_resources" in failure.cause:
        return envgen('make --add "setuptools<81"')
    if missing == "tensorflow" and not on_tensorflow:
        return envgen("make --add tensorflow")
    if _OF_KERAS_2.search(failure.cause) and has_keras_3:
        return envgen("make --keras 2" if on_tensorflow else "make --backend tensorflow --keras 2")
    if missing not in (None, "tensorflow", "keras", "distutils", "imp"):
        return cure_for_missing(missing)
    if name in EXPECTED["direct"]:  # A limit on its version would ask an index for its name.
        return "in envgen.yml, give {} a file or commit that suits {} {}, and run {}".format(
            name, title(), EXPECTED["backend"]["version"], envgen("make")
        )
    if EXPECTED["era"]:
        return envgen("make --as-of " + EXPECTED["era"])
    if name in EXPECTED["packages"]:
        return envgen('make --add "{}<{}"'.format(name, EXPECTED["packages"][name]))
    return envgen('make --add "conda:{}<{}"'.format(name, EXPECTED["conda_packages"][name]))


def _try_added(run, name):
    """How far it was tried. Raises Failed."""
    if name == "tensorboard" and tensorboard_has_started(run):
        return "used"
    modules = _modules_of(name, run)
    if not modules and name not in USES:
        return "no module to import"
    try:
        run.try_out(try_package, [name, modules, run.scratch], name)
    except Failed as failure:
        if not _NEEDS_A_DISPLAY.search(failure.cause):
            raise
        return "not imported, for lack of a display"
    return "used" if name in USES else "imported, not used"


@stage("packages")
def check_packages(run):
    if not EXPECTED["added"]:
        raise Skipped("no package was added")
    affected = [name for name in EXPECTED["added"] if is_affected(name, run.packages)]
    if not affected:
        raise Skipped("the change affects no added package")
    outcomes, failures = {}, []
    for name in affected:
        try:
            outcome = _try_added(run, name)
        except Failed as failure:
            failures.append((name, failure))
        else:
            outcomes.setdefault(outcome, []).append(name)
    if failures:
        cures = sorted({_cure(name, failure) for name, failure in failures})
        raise Failed(
            listing(["{} fails: {}".format(name, failure.cause) for name, failure in failures]),
            "{}, then {}".format(" and ".join(cures), envgen("sync")),
            failures[0][1].log,
        )
    return "; ".join(
        "{}: {}".format(what, ", ".join(outcomes[what])) for what in sorted(outcomes, reverse=True)
    )
