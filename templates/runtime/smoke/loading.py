"""The stages that show what loads: import, libraries, driver, device."""

import collections
import importlib
import os
import sys

from ..hook.loader import is_cuda_library, loaded_files, open_library, path_of
from ..shared.driver import DRIVER_FILE
from ..shared.installed import conda_packages
from .causes import REMAKE, explain
from .core import (
    REINSTALL,
    Failed,
    Skipped,
    backend,
    counted,
    in_environment,
    listing,
    need_cuda,
    numbers,
    stage,
    task,
    title,
)
from .driver import cards_without_kernels, install_driver, ruled_out, visible_devices
from .expected import EXPECTED
from .installed import damaged_files

_KERAS_BACKENDS = ("tensorflow", "jax", "torch", "theano", "cntk", "openvino")


def import_keras():
    if EXPECTED["keras_module"] == "tensorflow.keras":
        # Before it became a package, tf.keras could be reached only as an attribute.
        return importlib.import_module("tensorflow").keras
    return importlib.import_module(EXPECTED["keras_module"])


@task
def import_backend():
    name = EXPECTED["backend"]["name"]
    module = importlib.import_module(name)
    path = getattr(module, "__file__", None)
    if not path:
        raise Failed("the {} package has lost its files".format(name), REINSTALL)
    if not in_environment(path):
        raise Failed(
            "`import {}` finds {}, outside the environment".format(name, path),
            "rename or remove that copy, or take its folder off PYTHONPATH",
        )
    try:
        keras = import_keras()
        in_use = keras.backend.backend()
    except ImportError as error:
        in_use = (error.name or "").partition(".")[0]
        if in_use == name or in_use not in _KERAS_BACKENDS:
            raise
    if in_use != name:
        fix = "set KERAS_BACKEND=tensorflow, or change the backend in ~/.keras/keras.json"
        raise Failed(
            "Keras is set to use {}, not {}".format(in_use, title()),
            fix if name == "tensorflow" else "unset KERAS_BACKEND, wherever it is set",
        )
    return version_of(module), getattr(keras, "__version__", "")


def version_of(module):
    """The real one where it poses as TensorFlow 1, and without the +cu128 of torch's."""
    if EXPECTED["api_1"]:
        module = module.compat.v2
    return str(module.__version__).partition("+")[0]


@stage("import")
def check_import(run):
    run.start_worker()
    try:
        run.version, keras = run.call(import_backend)
    except Failed:
        _blame_linked_libraries(run)
        raise
    locked = EXPECTED["backend"]["version"]
    if numbers(run.version)[:2] != numbers(locked)[:2]:
        raise Failed(
            "{} {} was imported, and it should be {}".format(title(), run.version, locked),
            REINSTALL,
        )
    return "{} {}, {} {}".format(title(), run.version, EXPECTED["keras_module"], keras).strip()


def _blame_linked_libraries(run):
    """Old builds link CUDA and the driver, and their error names only the first that is missing."""
    log = run.worker.log()
    names = [library["file"] for library in EXPECTED["libraries"]] + [DRIVER_FILE]
    errors = [line for line in log.splitlines() if line.startswith(("ImportError", "OSError"))]
    signs = [*names, "DLL load failed"]
    if not EXPECTED["cuda_from"] or not any(sign in line for sign in signs for line in errors):
        return
    found = run.call_apart(find_libraries, who="a CUDA library")
    causes, fixes = _missing_libraries(found["errors"])
    if run.driver is None and (DRIVER_FILE in log or _links_the_driver()):
        causes.append("{} (the NVIDIA driver) was not found".format(DRIVER_FILE))
        fixes.append(install_driver())
    if causes:
        raise Failed(
            "this {} cannot be imported without its libraries, even for the CPU: {}".format(
                title(), "; ".join(causes)
            ),
            "; ".join(fixes),
        )


def _links_the_driver():
    locked = EXPECTED["backend"]
    return locked["name"] == "tensorflow" and numbers(locked["version"])[:2] <= (1, 13)


@task
def find_libraries():
    """Ask for each library by its bare name, as TensorFlow does, to get the copy that it gets."""
    hook = sys.modules["envgen_hook"]
    if EXPECTED["backend"]["name"] not in sys.modules:
        hook.activate()
    paths, errors = {}, {}
    for library in EXPECTED["libraries"]:
        name = library["file"]
        try:
            paths[name] = path_of(open_library(name))
        except OSError as error:
            # The hook tried the full path, so it knows more than "not found".
            reasons = [text for text in hook.problems if text.startswith(name + ": ")]
            errors[name] = reasons[0][len(name) + 2 :] if reasons else str(error)
    others = [pair for pair in loaded_files() if is_cuda_library(pair[0])]
    return {"paths": paths, "errors": errors, "loaded": others, "hook": hook.problems}


def _missing_libraries(errors):
    missing = [library for library in EXPECTED["libraries"] if library["file"] in errors]
    causes = []
    for library in missing:
        error = errors[library["file"]]
        absent = error.startswith(library["file"] + ": cannot open")
        causes.append(
            "{file} ({package}) ".format(**library)
            + ("was not found" if absent else "does not load: " + error)
        )
    if not missing:
        return [], []
    if EXPECTED["cuda_from"] != "system":
        return causes, [REINSTALL]
    packages = collections.OrderedDict.fromkeys(library["package"] for library in missing)
    return causes, [
        "install {} (README.md says where from) and put the libraries' folder on {}".format(
            " and ".join(packages), "PATH" if os.name == "nt" else "LD_LIBRARY_PATH"
        )
    ]


def _damaged_cuda_files(run):
    """Loading alone would miss cuDNN's sub-libraries, ptxas and libdevice."""
    packages = {
        name: run.packages[name] for name in EXPECTED["packages"] if name.startswith("nvidia-")
    }
    if EXPECTED["cuda_from"] == "conda":
        owners = {library["package"] for library in EXPECTED["libraries"]}
        packages.update(pair for pair in conda_packages(sys.prefix).items() if pair[0] in owners)
    return [
        "{} ({})".format(damage, name)
        for name, package in sorted(packages.items())
        for damage in damaged_files(package)
    ]


def check_origins(run):
    """Fail if a CUDA library in the back end's process is missing or is not the environment's."""
    found = run.call(find_libraries)
    run.libraries = dict(found["loaded"], **found["paths"])
    causes, fixes = _missing_libraries(found["errors"])
    if causes:
        raise Failed(listing(causes), fixes[0])
    paths = set(found["paths"].values()) | {path for _, path in found["loaded"]}
    foreign = sorted(path for path in paths if not in_environment(path))
    # cuDNN 8 opens this name, which the wheels lack, so a system's copy answers. It is optional.
    if any(os.path.basename(path) == "libnvrtc.so" for path in foreign):
        foreign = [path for path in foreign if not os.path.basename(path).startswith("libnvrtc")]
    if foreign and EXPECTED["cuda_from"] != "system":
        raise Failed(
            "loaded from outside the environment: " + listing(foreign),
            "take that folder off {}; if the environment has lost its own copy, {}".format(
                "PATH" if os.name == "nt" else "LD_PRELOAD and LD_LIBRARY_PATH", REINSTALL
            ),
        )
    return found


@stage("libraries")
def check_libraries(run):
    need_cuda()
    damaged = _damaged_cuda_files(run)
    if damaged:
        raise Failed(listing(damaged), REINSTALL)
    found = check_origins(run)
    folders = sorted({os.path.dirname(path) for path in found["paths"].values()})
    if EXPECTED["cuda_from"] != "system" and folders:
        folders = [os.path.commonpath([os.path.abspath(folder) for folder in folders])]
    detail = "{} load from {}".format(", ".join(sorted(found["paths"])), ", ".join(folders))
    return detail + "".join("; the hook could not prepare " + text for text in found["hook"])


@stage("driver")
def check_driver(run):
    need_cuda()
    if run.driver_fault:
        raise run.no_gpu(run.driver_fault)
    return "{} {}, for CUDA up to {}".format(
        "the stand-in for driver" if run.standin else "NVIDIA driver",
        run.driver["version"] or "of unknown version",
        run.driver["cuda"],
    )


@task
def list_gpus():
    return backend().gpus()


@task
def list_kernels():
    return backend().kernels()


@stage("device")
def check_device(run):
    if EXPECTED["on_cpu"]:
        raise Skipped("this bundle is for the CPU")
    if run.driver_fault:
        raise Skipped("no usable GPU")
    if run.compiles_ptx:
        run.notice(
            "This card's GPU code is compiled at first use: the next stages may take an hour."
        )
    count = run.call(list_gpus, fix=gpu_fix(run))
    if not count:
        raise run.no_gpu(explain(title() + " lists no GPU", run.worker.log(), gpu_fix(run)))
    lacking = cards_without_kernels(run.driver, run.call(list_kernels))
    if lacking:
        raise Failed("this {} has no GPU code for {}".format(title(), listing(lacking)), REMAKE)
    run.devices = ["/GPU:{}".format(index) for index in range(count)]
    return "; ".join(["{} lists {}".format(title(), counted(count, "GPU")), *_card_notes(run)])


def _card_notes(run):
    declared = [gpu["compute_capability"] for gpu in EXPECTED["gpus"]]
    for gpu in run.driver["gpus"] if run.driver else []:
        note = "{name} (capability {compute_capability})".format(**gpu)
        if ruled_out(gpu):
            note += " is left out: set CUDA_VISIBLE_DEVICES=" + visible_devices(run.driver)
        elif gpu["compute_capability"] not in declared:
            note += " is not a card that this bundle was made for"
        yield note
    if run.compiles_ptx:
        yield "the driver must compile its GPU code, so the first start is slow"


def gpu_fix(run):
    """The next step when the GPU fails for no known reason."""
    if run.standin:
        return "a simulated GPU computes nothing: use a real driver, or stop with --until device"
    if not EXPECTED["cuda_from"]:
        return "use an arm64 Python, not one under Rosetta, and update macOS"
    return (
        "check that nvidia-smi works and that the card is free, then give the log to envgen doctor"
    )
