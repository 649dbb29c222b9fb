"""Looks at the Python that runs it, and changes nothing. Needs only Python 3.5's own modules."""

import contextlib
import ctypes
import glob
import importlib.util
import json
import os
import re
import shutil
import struct
import sys
import traceback
import warnings

from ..runtime.hook.loader import is_cuda_library, is_loaded, open_library, path_of
from ..runtime.shared.driver import query_driver
from ..runtime.shared.installed import pip_packages

MARK = "envgen-probe "


def tell(**values):
    """One marked line of JSON, printed at once, so that a crash loses only what follows."""
    sys.__stdout__.write("\n" + MARK + json.dumps(values) + "\n")
    sys.__stdout__.flush()


def matches(folder, *pattern):
    return sorted(glob.glob(os.path.join(glob.escape(folder), *pattern)))


def survey():
    folders = [folder for folder in sys.path if os.path.isdir(folder)]
    hook, packages = sys.modules.get("envgen_hook"), pip_packages(folders)
    settings = importlib.import_module("envgen_hook.layout").SETTINGS if hook else {}
    backend = backend_in_use(settings, packages)
    spec = importlib.util.find_spec(backend)
    tell(
        python="{}.{}".format(*sys.version_info),
        bits=struct.calcsize("P") * 8,
        prefix=sys.prefix,
        packages={name: one.versions[0] for name, one in packages.items()},
        records={name: one.record for name, one in packages.items()},
        backend=backend,
        on_cpu=settings.get("on_cpu", False),
        module=spec.origin if spec and spec.has_location else None,
        hook=bool(hook),
        files=cuda_files(folders),
        libdevice=has_libdevice(folders),
    )
    tell(driver=query_driver())


def backend_in_use(settings, packages):
    named = os.environ.get("KERAS_BACKEND") or settings.get("environment", {}).get("KERAS_BACKEND")
    if named in ("torch", "jax"):
        return named
    if importlib.util.find_spec("tensorflow") or "keras" not in packages:
        return "tensorflow"
    return next((name for name in ("torch", "jax") if name in packages), "tensorflow")


def cuda_files(folders):
    """File name -> path of each CUDA library inside the environment."""
    paths = [path for folder in folders for path in matches(folder, "nvidia", "*", "*", "*")]
    paths += matches(sys.prefix, "lib", "lib*") + matches(sys.prefix, "Library", "bin", "*")
    named = ((os.path.basename(path), path) for path in reversed(paths))
    return {name: path for name, path in named if is_cuda_library(name)}


def has_libdevice(folders):
    flags = re.findall(r"cuda_data_dir=\"?([^\s\"]+)", os.environ.get("XLA_FLAGS", ""))
    roots = [os.path.join(folder, "nvidia", "cuda_nvcc") for folder in folders]
    roots += [os.environ.get(name) for name in ("CUDA_DIR", "CUDA_HOME", "CUDA_PATH")]
    roots += [*flags, sys.prefix, *matches("/usr/local", "cuda*"), "/opt/cuda"]
    ptxas = shutil.which("ptxas")
    roots += [os.path.dirname(os.path.dirname(ptxas))] if ptxas else []
    return any(matches(root, "nvvm", "libdevice", "*.bc") for root in roots if root)


def load(backend, names, modules):
    if "envgen_hook" in sys.modules:
        # With this flag set, the hook has no libdevice to copy. Nothing is compiled here.
        os.environ["XLA_FLAGS"] = "--xla_gpu_cuda_data_dir=."
    steps = {"torch": (import_torch, import_keras), "jax": (import_jax, import_keras)}
    failed = False
    for step in steps.get(backend, (import_tensorflow, list_gpus, import_keras)):
        try:
            step()
        except Exception:
            traceback.print_exc()
            tell(failed=step.__name__, error=traceback.format_exc().strip().splitlines()[-1])
            failed = True
            break
    in_use = [name for name in names if is_loaded(name)]
    tell(in_use=in_use, libraries={name: library(name) for name in names})
    logs = {}
    for module in [] if failed else modules:
        # Told first, in case the import is the end of this process.
        tell(imports=dict(logs, **{module: "Importing it ended Python: core dumped."}))
        logs[module] = import_companion(module)
    tell(imports=logs)


def import_companion(module):
    """What it warns of and how it fails. Empty if it imports."""
    with warnings.catch_warnings(record=True) as caught:
        try:
            imported = importlib.import_module(module)
            # These load their Keras 2 parts only at first use.
            for name in {"tensorflow_probability": ["layers"]}.get(module, ()):
                dir(getattr(imported, name))
        except BaseException:
            return traceback.format_exc()
    return "\n".join(str(one.message) for one in caught if "unable to load" in str(one.message))


def import_torch():
    import torch

    tell(version=torch.__version__.partition("+")[0], cuda_build=bool(torch.version.cuda))
    flags = getattr(torch._C, "_cuda_getArchFlags", lambda: "")() or ""
    tell(gpus=torch.cuda.device_count() if torch.cuda.is_available() else 0, kernels=flags)


def import_jax():
    import jax

    tell(version=jax.__version__)
    tell(gpus=sum(device.platform == "gpu" for device in jax.devices()))


def import_tensorflow():
    import tensorflow as tf

    # Under `tensorflow-api: 1`, tf itself poses as TensorFlow 1.15.
    tf = getattr(tf, "_real", tf)
    tell(version=tf.__version__, cuda_build=tf.test.is_built_with_cuda())
    with contextlib.suppress(AttributeError, KeyError):
        tell(built_cuda=str(tf.sysconfig.get_build_info()["cuda_version"]))


def list_gpus():
    import tensorflow as tf

    try:
        list_devices = tf.config.experimental.list_physical_devices
    except AttributeError:
        from tensorflow.python.client.device_lib import list_local_devices as list_devices
    tell(gpus=sum(device.device_type == "GPU" for device in list_devices()))


def import_keras():
    tf = sys.modules.get("tensorflow")
    if hasattr(tf, "keras"):
        tf.keras.Sequential  # noqa: B018 (Keras loads at first use.)
    if importlib.util.find_spec("keras"):
        import keras  # noqa: F401
    tell(keras=True)


def library(name):
    """Where a library comes from: TensorFlow's choice if it made one, else the system's."""
    try:
        opened = open_library(name)
    except OSError as error:
        return {"error": str(error)}
    found = {"path": path_of(opened)}
    if "cudnn" in name and hasattr(opened, "cudnnGetProperty"):
        parts = [ctypes.c_int() for _ in range(3)]
        if not any(opened.cudnnGetProperty(n, ctypes.byref(part)) for n, part in enumerate(parts)):
            found["version"] = ".".join(str(part.value) for part in parts)
    return found


def main(task, arguments="[]"):
    """`survey`, or `load` and its arguments as JSON."""
    if task == "survey":
        survey()
    else:
        load(*json.loads(arguments))
    sys.stderr.flush()
    # TensorFlow can hang or crash while Python shuts down.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
