"""The torch stage: TensorFlow and torch in one process, imported in each order."""

import importlib

from .compute import convolve, multiply
from .core import FRAMEWORKS, REINSTALL, Failed, stage, task
from .driver import cards_without_kernels
from .expected import EXPECTED
from .loading import gpu_fix
from .worker import Worker


@task
def import_both(order):
    modules = {name: importlib.import_module(name) for name in order}
    return {
        "gpus": {name: FRAMEWORKS[name].gpus() for name in order},
        "kernels": FRAMEWORKS["torch"].kernels(),
        "has_cuda": bool(modules["torch"].version.cuda),
    }


def _torchs_limit(run, seen):
    """Why torch will not use the card, or None."""
    if not seen["has_cuda"]:
        return "this torch is CPU-only"
    if not seen["gpus"]["torch"]:
        return "torch lists no GPU"
    lacking = cards_without_kernels(run.driver, seen["kernels"])
    return "torch has no GPU code for " + lacking[0] if lacking else None


def _try_order(run, order):
    who = "{} imported before {}".format(*order)
    run.worker.stop(patience=5)  # It holds GPU memory.
    run.worker = Worker(run.variables)
    seen = run.worker.call(import_both, [order], run.patience, who)
    limit = _torchs_limit(run, seen)
    if seen["gpus"]["tensorflow"] < len(run.devices):
        raise Failed("with {}, TensorFlow lists no GPU".format(who), REINSTALL)
    if limit and run.devices and EXPECTED["torch_shares_cuda"]:
        raise Failed("with {}, {}".format(who, limit), gpu_fix(run))
    for name in [] if run.options.list_only else order:
        on_gpu = run.devices and not (name == "torch" and limit)
        device, fix = (run.devices[0], gpu_fix(run)) if on_gpu else ("/CPU:0", REINSTALL)
        for function in (multiply, convolve):
            run.worker.call(function, [device, name], run.patience, who, fix)
    return seen, limit


@stage("torch")
def check_torch(run):
    for order in (["torch", "tensorflow"], ["tensorflow", "torch"]):
        seen, limit = _try_order(run, order)
    both = "in either order of import, TensorFlow and torch " + EXPECTED["packages"]["torch"]
    if not run.devices:
        done = "load" if run.options.list_only else "compute on the CPU"
        return "{} {}{}".format(both, done, "" if seen["has_cuda"] else "; " + limit)
    if limit:
        return "{} work, and only TensorFlow has the GPU: {}".format(both, limit)
    return "{} {} the GPU".format(both, "list" if run.options.list_only else "compute on")
