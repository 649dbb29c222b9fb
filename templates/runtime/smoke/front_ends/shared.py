"""What the stages of all front ends share."""

import importlib
import json
import os
import subprocess
import sys

from ..compute import multiply, predict, train
from ..core import (
    BUNDLE,
    FRONT_END_STAGES,
    Failed,
    Skipped,
    counted,
    in_environment,
    listing,
    stage,
    title,
)
from ..expected import EXPECTED
from ..loading import find_libraries, list_gpus, version_of

CONNECT = 'run "{}" with "{}"'.format(os.path.join(BUNDLE, "connect.py"), sys.executable)
_ACTIVATION = ("CONDA_PREFIX", "CONDA_DEFAULT_ENV", "CONDA_SHLVL", "VIRTUAL_ENV")


def front_end_stage(name):
    """The stage's function also takes its front end's settings."""

    def register(function):
        def check(run):
            if run.worker:  # It holds GPU memory.
                run.worker.stop(patience=5)
                run.worker = None
            return function(run, EXPECTED["front_end_settings"][name])

        FRONT_END_STAGES.append(name)
        return stage(name)(check)

    return register


def connected_file(front_end, *names):
    """The last file of one of these names that connect.py wrote for this front end."""
    try:
        with open(os.path.join(sys.prefix, "etc", "envgen", "connections.json")) as file:
            paths = [one["path"] for one in json.load(file) if one["front_end"] == front_end]
    except (OSError, ValueError, KeyError, TypeError):
        paths = []
    paths = [path for path in paths if os.path.basename(path) in names]
    if not paths:
        raise Skipped("not connected yet: " + CONNECT)
    if not os.path.isfile(paths[-1]):
        raise Failed("{} is gone".format(paths[-1]), CONNECT)
    return paths[-1]


def not_activated(run):
    """The variables of a program that is started from the desktop."""
    variables = {name: value for name, value in os.environ.items() if name not in _ACTIVATION}
    for name in {"PATH", "LD_LIBRARY_PATH"} & set(variables):
        folders = variables[name].split(os.pathsep)
        kept = [one for one in folders if one and not in_environment(os.path.join(one, "any"))]
        variables[name] = os.pathsep.join(kept)
    return dict(variables, **run.variables)


def run_program(command, variables, folder, patience):
    """Its exit status and all that it printed."""
    process = subprocess.Popen(
        command,
        env=variables,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    try:
        output = process.communicate(timeout=patience)[0]
    except subprocess.TimeoutExpired:
        raise Failed(
            "{} hung: no answer in {:g} seconds".format(command[0], patience),
            "on a slow or busy machine, raise --timeout",
        ) from None
    finally:
        process.kill()
    return process.returncode, output.decode("utf-8", "replace").replace("\r\n", "\n")


def last_lines(output):
    return "\n".join(output.strip().splitlines()[-40:])


def probe(report, device, trains):
    """Runs inside the front end's Python, and writes what it finds there."""
    version = version_of(importlib.import_module(EXPECTED["backend"]["name"]))
    seen = {"prefix": sys.prefix, "version": version, "libraries": [], "gpus": 0}
    if "envgen_hook" in sys.modules:
        seen["libraries"] = list(find_libraries()["paths"].values())
        seen["gpus"] = list_gpus()
    if device and (seen["gpus"] or "CPU" in device):
        for function in (predict, train) if trains else (multiply,):
            function(device)
    with open(report, "w") as file:
        json.dump(seen, file)


def probe_code(run, name, trains):
    """One line of ASCII Python that calls `probe`, and the file that it will write."""
    report = os.path.join(run.scratch, name + ".json")
    device = None if run.options.list_only else (run.devices or ["/CPU:0"])[0]
    code = (
        "_smoke = dict(__name__='smoke_test', __file__={0!a}); "
        "exec(open({0!a}, 'rb').read(), _smoke); _smoke['probe']({1!a}, {2!a}, {3})"
    )
    return code.format(os.path.abspath(__file__), report, device, trains), report


def compare_report(run, who, report, fix):
    with open(report) as file:
        seen = json.load(file)
    if _same_path(seen["prefix"]) != _same_path(sys.prefix):
        raise Failed("{} runs {}, not {}".format(who, seen["prefix"], sys.prefix), fix)
    if seen["version"] != run.version:
        raise Failed(
            "{} imports {} {}, not {}".format(who, title(), seen["version"], run.version),
            "take the other {} off its PYTHONPATH".format(title()),
        )
    return compare_libraries(run, who, seen)


def compare_libraries(run, who, seen):
    """A front end must load the very files that plain Python did, and list as many GPUs."""
    loaded = {_same_path(path) for path in seen["libraries"]}
    wanted = [run.libraries[library["file"]] for library in EXPECTED["libraries"]]
    others = [path for path in wanted if _same_path(path) not in loaded]
    fix = "take other CUDA folders off the PATH, LD_LIBRARY_PATH and LD_PRELOAD that it starts with"
    if others:
        raise Failed("{} does not load {}".format(who, listing(others)), fix)
    if seen["gpus"] < len(run.devices):
        raise Failed(
            "{} lists {} GPUs, and plain Python {}".format(who, seen["gpus"], len(run.devices)),
            "check its CUDA_VISIBLE_DEVICES, and " + fix,
        )
    listed = "lists " + counted(seen["gpus"], "GPU")
    computed = "computes on the " + ("GPU" if run.devices else "CPU")
    cuda = " and the same {} CUDA libraries".format(len(wanted)) if wanted else ""
    return "{} has this environment, {} {}{}, and {}".format(
        who, title(), seen["version"], cuda, listed if run.options.list_only else computed
    )


def _same_path(path):
    return os.path.normcase(os.path.realpath(path))
