"""A real venv with the real hook, tiny compiled CUDA libraries and a pretend TensorFlow."""

import io
import json
import os
import subprocess
import sys
import venv
import zipfile

from envgen.backends.tensorflow import SMOKE_PARTS
from envgen.bundle.runtime import hook_wheel, smoke_test

CUDART, CUSOLVER, CUDNN = "libcudart.so.12", "libcusolver.so.11", "libcudnn.so.9"
LIBRARIES = {CUSOLVER: "nvidia-cusolver-cu12", CUDART: "nvidia-cuda-runtime-cu12"}
LIBRARIES[CUDNN] = "nvidia-cudnn-cu12"
TENSORFLOW = """
import types
__version__ = "2.21.0"
kinds = ["CPU", "GPU"]
config = types.SimpleNamespace(experimental=types.SimpleNamespace(
    list_physical_devices=lambda: [types.SimpleNamespace(device_type=kind) for kind in kinds]))
"""
KERAS = "class backend:\n    backend = lambda: 'tensorflow'\n"


def compile_library(path, needs=(), code="int answer = 42;"):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["gcc", "-shared", "-fPIC", f"-Wl,-soname,{path.name},--no-as-needed", "-o", path]
    subprocess.run([*command, *needs, "-xc", "-"], input=code.encode(), check=True)
    return path


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


class Sandbox:
    def __init__(self, folder):
        self.folder = folder
        self.prefix = folder / "env"
        venv.create(self.prefix, symlinks=True)
        self.site = next(self.prefix.glob("lib/python*/site-packages"))
        self.nvidia = self.site / "nvidia"
        self.packages = {}
        self.cuda_from = "wheels"
        self.tensorflow()
        write(self.site / "keras/__init__.py", KERAS)
        self.record("tensorflow", "2.21.0")
        self.record("numpy", "2.1.0")

    def tensorflow(self, extra=""):
        write(self.site / "tensorflow/__init__.py", TENSORFLOW + extra)

    def record(self, name, version, files=(), locked=True):
        info = self.site / f"{name.replace('-', '_')}.dist-info"
        write(info / "METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        rows = [f"{path.relative_to(self.site)},,{path.stat().st_size}\n" for path in files]
        write(info / "RECORD", "".join(rows))
        if locked:
            self.packages[name] = version

    def add_cuda_wheels(self):
        """cuSOLVER needs cuSPARSE, which is in another folder and which no setting names."""
        sparse = compile_library(self.nvidia / "cusparse/lib/libcusparse.so.12")
        files = {
            CUDART: [compile_library(self.nvidia / "cuda_runtime/lib" / CUDART)],
            CUSOLVER: [compile_library(self.nvidia / "cusolver/lib" / CUSOLVER, [sparse])],
            CUDNN: [
                compile_library(self.nvidia / "cudnn/lib" / name)
                for name in (CUDNN, "libcudnn_ops.so.9")
            ],
        }
        for name, package in LIBRARIES.items():
            self.record(package, "1.0", files[name])

    def add_hook(self, cuda_from="wheels", environment=None):
        self.cuda_from = cuda_from
        settings = {"platform": "linux", "cuda_from": cuda_from, "libraries": list(LIBRARIES)}
        version, _, wheel = hook_wheel({**settings, "environment": environment or {}})
        zipfile.ZipFile(io.BytesIO(wheel)).extractall(self.site)
        self.packages["envgen-hook"] = version

    def python(self, *arguments, **variables):
        base = {"PATH": os.defpath, "HOME": str(self.folder), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.run(
            [self.prefix / "bin/python", *arguments],
            env={**base, **{name: str(value) for name, value in variables.items()}},
            capture_output=True,
            text=True,
            timeout=120,
        )

    def value(self, code, expression, **variables):
        script = f"import envgen_hook, json, os, sys\n{code}\nprint(json.dumps({expression}))"
        done = self.python("-c", script, **variables)
        assert done.stderr == ""
        return json.loads(done.stdout)

    def script(self, **changes):
        expected = {
            "name": "tf-gpu",
            "stack": "2.21.0-linux-wheels",
            "platform": "linux",
            "wsl": False,
            "python": f"{sys.version_info.major}.{sys.version_info.minor}",
            "backend": {"name": "tensorflow", "distribution": "tensorflow", "version": "2.21.0"},
            "on_cpu": False,
            "api_1": None,
            "rivals": ["tensorflow", "tensorflow-cpu", "tensorflow-directml"],
            "keras_module": "keras",
            "packages": {"envgen-hook": "1+absent", **self.packages},
            "conda_packages": {},
            "cuda_from": self.cuda_from,
            "libraries": [{"file": name, "package": owner} for name, owner in LIBRARIES.items()],
            "min_driver": "525.60.13",
            "driver_cuda": "12.0",
            "gpus": [{"name": "Quadro T1000", "compute_capability": "7.5", "usable": True}],
            "xla": True,
            "serves": [["6.0", "13.0"]],
            "machine_code": ["6.0", "7.0", "8.0"],
            "conda_names": {},
            "direct": {},
            "commits": {},
            "package_of": {"sklearn": "scikit-learn"},
            "hook_command": "pip install the-hook",
            "front_ends": ["python"],
            "added": [],
            "era": "2026-03-06",
        }
        return write(
            self.folder / "smoke_test.py", smoke_test({**expected, **changes}, SMOKE_PARTS)
        )

    def smoke(self, *flags, expected=None, **variables):
        done = self.python(self.script(**expected or {}), "--json", *flags, **variables)
        report = json.loads(done.stdout)
        assert done.returncode == (0 if report["ok"] else 1)
        return report
