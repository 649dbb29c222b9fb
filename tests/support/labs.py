"""A lab's project, with one package from each kind of source, and public namesakes of them all."""

import sys

from tests.support.indexes import wheel_bytes
from tests.support.running import LINUX, envgen, run

PYTHON = "{}.{}".format(*sys.version_info)
NAMES = ("own", "tool", "fork", "local", "remote", "private")
SHOW = f"import {', '.join(NAMES)}; print({', '.join(f'{name}.V' for name in NAMES)})"
SHOWN = " ".join(NAMES) + "\n"
# A build back end of the package's own, so that building asks no index for one.
_BACKEND = """
import pathlib, zipfile
NAME = {name!r}

def _wheel(folder, files):
    info, file = NAME + "-1.0.dist-info", NAME + "-1.0-py3-none-any.whl"
    files[info + "/METADATA"] = "Metadata-Version: 2.1\\nName: " + NAME + "\\nVersion: 1.0\\n"
    files[info + "/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    files[info + "/RECORD"] = "".join(p + ",,\\n" for p in [*files, info + "/RECORD"])
    with zipfile.ZipFile(pathlib.Path(folder, file), "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return file

def build_wheel(folder, config_settings=None, metadata_directory=None):
    return _wheel(folder, {{p.name: p.read_text() for p in pathlib.Path("src").glob("*.py")}})

def build_editable(folder, config_settings=None, metadata_directory=None):
    return _wheel(folder, {{NAME + ".pth": str(pathlib.Path("src").resolve())}})
"""
_PYPROJECT = """[project]
name = "{name}"
version = "1.0"
dependencies = []

[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""


def write_package(folder, name):
    (folder / "src").mkdir(parents=True)
    (folder / f"src/{name}.py").write_text(f"V = {name!r}")
    (folder / "backend.py").write_text(_BACKEND.format(name=name))
    (folder / "pyproject.toml").write_text(_PYPROJECT.format(name=name))


def commit(folder):
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@x.example")
    run(*git, "init", "-q")
    run(*git, "add", "-A")
    run(*git, "commit", "-qm", "More")
    return run(*git, "rev-parse", "HEAD").out.strip()


def make_lab(project, public, private, *options):
    """`project` is the working folder. The fork moves on after it is locked."""
    for name in NAMES:
        for version in ("1.0", "9.0"):
            public.add(name, version, files={f"{name}.py": "V = 'namesake'"})
    for name in ("private", "remote"):
        private.add(name, "1.0", files={f"{name}.py": f"V = {name!r}"})
    write_package(project, "own")
    write_package(project / "our tools", "tool")
    write_package(fork := project.parent / "fork", "fork")
    commit(fork)
    wheel = project / "our wheels/local-1.0-py3-none-any.whl"
    wheel.parent.mkdir()
    wheel.write_bytes(wheel_bytes("local", "1.0", files={"local.py": "V = 'local'"}))
    added = ["-e .", "./our tools", f"fork @ git+{fork.as_uri()}", f"./our wheels/{wheel.name}"]
    added.append(f"remote @ {private.url}/files/remote-1.0-py3-none-any.whl")
    envgen("make", *LINUX, "--python", PYTHON, *options, *(f"--add={each}" for each in added))
    envgen("make", "--add", "private", "--index", f"lab={private.url}/simple")
    (fork / "src/fork.py").write_text("V = 'a later commit'")
    commit(fork)
