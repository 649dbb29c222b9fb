"""The stages that need no TensorFlow: interpreter, versions, hook."""

import os
import sys

from ..shared.installed import conda_packages, pip_packages, shadows
from .core import REINSTALL, Failed, envgen, in_environment, listing, numbers, stage
from .expected import EXPECTED
from .installed import CONDA_RECORDS, commit_of, is_as_conda_left_it, same_version

HOOK = "envgen-hook"


@stage("interpreter")
def check_interpreter(run):
    system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
    if system != EXPECTED["platform"]:
        raise Failed(
            "this bundle is for {}, and this Python runs on {}".format(
                "WSL2" if EXPECTED["wsl"] else EXPECTED["platform"], system
            ),
            "run it there, or make the bundle again with --os {}".format(system),
        )
    python = "{}.{}.{}".format(*sys.version_info)
    if sys.version_info[:2] != numbers(EXPECTED["python"])[:2]:
        wrong = "is Python {}, not {}".format(python, EXPECTED["python"])
    elif sys.maxsize < 2**32:
        wrong = "is a 32-bit Python"
    elif not {HOOK, EXPECTED["backend"]["distribution"]} & set(run.packages):
        wrong = "does not have {}".format(EXPECTED["backend"]["distribution"])
    elif EXPECTED["cuda_from"] == "conda" and not os.path.isdir(CONDA_RECORDS):
        wrong = "is not in a conda environment, and this bundle takes CUDA from conda"
    else:
        return "Python {} at {}".format(python, sys.executable)
    raise Failed(
        "{} {}".format(sys.executable, wrong),
        "run this file with the environment's own Python, as `envgen run python` does, or create"
        " the environment first: " + envgen("install"),
    )


@stage("versions")
def check_versions(run):
    locked = {name: version for name, version in EXPECTED["packages"].items() if name != HOOK}
    own = pip_packages(folder for folder in sys.path if in_environment(os.path.join(folder, "any")))
    python_path = "" if sys.flags.ignore_environment else os.environ.get("PYTHONPATH", "")
    hidden = shadows({name: own[name] for name in locked if name in own}, python_path)
    if hidden:
        raise Failed(
            "PYTHONPATH puts other copies before the environment's: "
            + listing(["{} ({})".format(*pair) for pair in hidden]),
            "take their folder off PYTHONPATH, wherever that variable is set",
        )
    differences = _differences(_judged_by_version(locked, run.packages), run.packages)
    differences += _git_differences(run.packages)
    differences += [
        "{} is installed over the bundle's TensorFlow".format(name)
        for name in sorted(run.packages)
        if name in EXPECTED["rivals"] and name not in locked
    ]
    # A package from a folder is the project stage's.
    both = "{} pip".format(sum(EXPECTED["direct"].get(name) != "folder" for name in locked))
    if os.path.isdir(CONDA_RECORDS):
        differences += _differences(EXPECTED["conda_packages"], conda_packages(sys.prefix))
        both += " and {} conda".format(len(EXPECTED["conda_packages"]))
    if differences:
        raise Failed(listing(differences), REINSTALL)
    return "{} packages have the right versions".format(both)


def _judged_by_version(locked, installed):
    """The version of a folder or a repository is known only once it is built."""
    from_conda, names = conda_packages(sys.prefix), EXPECTED["conda_names"]
    return {
        name: version
        for name, version in locked.items()
        if EXPECTED["direct"].get(name) not in ("folder", "git")
        and not is_as_conda_left_it(from_conda.get(names.get(name)), installed.get(name))
    }


def _git_differences(installed):
    differences = []
    for name, commit in sorted(EXPECTED["commits"].items()):
        if name not in installed:
            differences.append("{} is not installed from its git repository".format(name))
        elif commit_of(installed[name]) not in (None, commit):
            found = commit_of(installed[name])
            differences.append("{} is of commit {:.10}, not {:.10}".format(name, found, commit))
    return differences


def _has_version(package, version):
    return any(same_version(version, one) for one in package.versions)


def _differences(locked, installed):
    differences = []
    for name, version in sorted(locked.items()):
        package = installed.get(name)
        if package is None:
            differences.append("{} {} is not installed".format(name, version))
        elif not _has_version(package, version):
            where = "" if in_environment(package.record) else " (in {})".format(package.folder)
            differences.append(
                "{} is {}{}, and should be {}".format(name, package.versions[0], where, version)
            )
    return differences


@stage("hook")
def check_hook(run):
    hook = run.packages.get(HOOK)
    if hook is None:
        cause = "the runtime hook ({}) is not installed".format(HOOK)
    elif not _has_version(hook, EXPECTED["packages"][HOOK]):
        cause = "the runtime hook ({} {}) is another bundle's".format(HOOK, hook.versions[0])
    elif "envgen_hook" not in sys.modules:
        raise Failed(
            "the runtime hook ({}) is installed, but Python did not run it".format(HOOK),
            "start Python without -S; if envgen_hook.pth is gone from {}, {}".format(
                hook.folder, REINSTALL
            ),
        )
    else:
        return "{} {} runs when Python starts".format(HOOK, hook.versions[0])
    raise Failed(cause, EXPECTED["hook_command"])
