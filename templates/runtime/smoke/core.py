"""What a stage is, and how it ends."""

import os
import re
import shlex
import sys

from .expected import EXPECTED

# (name, function) in running order. A function takes the Run and returns what it saw.
STAGES = []
# Those that try the project's own code, in a bundle that knows of any.
PROJECT_STAGES = ("project", "names")
# The names of those that run through a front end.
FRONT_END_STAGES = []
# Functions that run in a worker process, by name. They take and return JSON values.
TASKS = {}
# How to compute with each back end, by its name.
FRAMEWORKS = {}
# A small real use of each package that has one, by the package's name.
USES = {}
BUNDLE = os.path.dirname(os.path.abspath(globals().get("__file__", "")))


def envgen(words):
    """A command for this file's bundle, which it names unless envgen finds it from here."""
    holders = [
        folder
        for folder in (os.environ.get("ENVGEN_SMOKE_BUNDLE", BUNDLE), os.path.dirname(BUNDLE))
        if os.path.isfile(os.path.join(folder, "envgen.yml"))
    ]
    found = "gpu-env" if os.path.exists("gpu-env") else "."
    if not holders or os.path.samefile(holders[0], found):
        return "envgen " + words
    folder = shlex.quote(holders[0])
    if os.name == "nt":
        folder = re.sub(r"^(.*[^\w.:\\-].*)$", r'"\1"', holders[0])
    return "envgen {} {}{}".format(words, "--out " if words.startswith("make") else "", folder)


REINSTALL = "reinstall the environment: {}, or the commands in README.md".format(
    envgen(
        "install --force"
        + ("" if os.path.isdir(os.path.join(sys.prefix, "conda-meta")) else " --venv")
        + (" --allow-cpu" if "--allow-cpu" in sys.argv else "")
    )
)


class Failed(Exception):
    def __init__(self, cause, fix, log=""):
        super().__init__(cause)
        self.log = log
        self.cause = cause
        self.fix = fix


class ProjectFault(Failed):
    """The project's own code will not all run. The environment is sound, so it is kept."""


class Skipped(Exception):
    """The stage checked nothing. Its message says why."""


def stage(name):
    def register(function):
        STAGES.append((name, function))
        return function

    return register


def task(function):
    TASKS[function.__name__] = function
    return function


def framework(name):
    """For a class that lists GPUs, and computes on a device such as /GPU:0 or /CPU:0."""

    def register(kind):
        FRAMEWORKS[name] = kind()
        return kind

    return register


def backend():
    return FRAMEWORKS[EXPECTED["backend"]["name"]]


def title():
    """The back end's name in a sentence."""
    name = EXPECTED["backend"]["name"]
    return {"tensorflow": "TensorFlow", "jax": "JAX"}.get(name, name)


def use_of(package):
    def register(function):
        USES[package] = function
        return function

    return register


def in_environment(path):
    """Either spelling will do: installers may link files to a cache, and prefixes may be links."""
    return any(
        os.path.normcase(resolve(path)).startswith(
            os.path.join(os.path.normcase(resolve(sys.prefix)), "")
        )
        for resolve in (os.path.abspath, os.path.realpath)
    )


def numbers(version):
    return tuple(int(part) for part in version.split(".") if part.isdigit())


def listing(items, most=8):
    more = ["{} more".format(len(items) - most)] if len(items) > most else []
    return "; ".join(items[:most] + more)


def counted(number, noun):
    return "{} {}{}".format(number, noun, "" if number == 1 else "s")


def need_cuda():
    if not EXPECTED["cuda_from"]:
        raise Skipped("this environment uses no CUDA")
