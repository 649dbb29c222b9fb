"""What users and their programs see, against tests/snapshots. `make snapshots` rewrites those."""

import contextlib
import io
import os
import re
import shlex
import sys
import zipfile
from pathlib import Path

import pytest

from envgen.cli import main
from tests.support.running import contents

SNAPSHOTS = Path(__file__).parent / "snapshots"
T4 = "--gpu T4 --os linux"
TRANSCRIPTS = {
    "help": [
        "--help",
        *(f"{name} --help" for name in "make plan init install uninstall".split()),
        *(f"{name} --help" for name in "check update doctor gpu stacks".split()),
    ],
    "plans": [
        f"plan {T4} --json",
        "plan --gpu T1000 --os windows --for r-keras --json",
        "plan --gpu 'Apple M2' --json",
        "plan --gpu 'Apple M2'",
        "plan --gpu 'RTX 5090' --os wsl --keras 2 --for jupyter --for spyder=6.0",
        "plan --gpu K80 --os windows",
        "plan --gpu 'GTX 750 Ti' --os 'CentOS 7'",
        "plan --gpu 'Quadro P2000' --gpu 'Tesla C2050' --os windows",
        "plan --gpu 'GTX 1650' --os windows --cuda 10.1 --for dotnet",
    ],
    "lookups": [
        "gpu '1050ti 4 GB' --json",
        "gpu 'Apple M1' --json",
        "gpu GH200",
        "stacks",
        "stacks --os macos --json",
        "doctor --json cudart.log",
    ],
    "errors": [
        "plan --gpu 'Titan X' --os linux --json",
        "plan --gpu T1000 --os windows --python 3.12 --json",
        "plan --gpu 'Apple M2' --os linux",
        "plan --gpu T4 --os macos",
        "plan --gpu GH200 --os linux",
        "plan --gpu T4 --os 'Ubuntu 22.04 arm64'",
        "plan --gpu T4 --os plan9",
        f"plan {T4} --tensorflow 2.99",
        f"plan {T4} --tensorflow 2.22 --cuda-from conda",
        "plan --gpu K80 --gpu 'RTX 4090' --os linux",
        "check nowhere --json",
        "install nowhere",
        "update nowhere",
        "doctor nothing.log",
        f"make {T4} --add torch",
        f"make {T4} --add tensorflow-cpu",
        f"make {T4} --add tensorflow==2.21.0",
        f"make {T4} --add 'keras<3'",
        f"make {T4} --add pnadas --json",
        f"make {T4} --add conda:nothing",
        f"make {T4} --add 'numpy<2' --add 'numpy>=2'",
        f"make {T4} --for r-keras --with-r",
        "make --gpu T4 --os windows --add 'numpy>=2'",
    ],
    "life": [
        "make --gpu T4 --os windows",
        "make --add tqdm --json",
        "make --json",
        "check",
        "check --json",
        "update --dry-run --json",
        "update --package nunpy",
        "install",
    ],
}
TEAM = """\
add: [pandas]
targets:
  laptop: {gpu: Quadro T1000, os: windows}
  cluster: {gpu: A100, os: Rocky Linux 9, driver: "535"}
"""
BUNDLES = {
    "linux": f"{T4} --keras 2 --export pylock --export explicit --export docker --export slurm",
    "windows": "--gpu 'Quadro T1000' --os windows --for r-keras",
    "macos": "--gpu 'Apple M2'",
    "team": "",
}


@pytest.fixture(autouse=True)
def stocked(index, monkeypatch):
    index.add("tensorflow", "2.19.1", ["keras", "numpy", "six"], ["macosx_12_0_arm64"])
    index.add("tensorflow-metal", "1.2.0")
    index.add_conda("osx-arm64", "python", "3.12.4")
    for subdir in ("linux-64", "win-64"):
        index.add_conda(subdir, "micromamba", "2.0.0")
        index.add_conda(subdir, "graphviz", "12.0.0")
    monkeypatch.setenv("COLUMNS", "80")


def transcript(command):
    out, err, code = io.StringIO(), io.StringIO(), 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["envgen", *shlex.split(command)])
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            try:
                main()
            except SystemExit as stop:
                code = int(stop.code or 0)
    errors = "".join(f"! {line}\n" for line in err.getvalue().splitlines())
    return f"$ envgen {command}\n{out.getvalue()}{errors}[exit {code}]\n"


def compare(name, text):
    # Addresses differ from run to run, and so do the digests of files that hold one.
    text = re.sub(r"https?://[\w.:]+/(?=files/|simple|conda-forge/)", "INDEX/", text)
    text = re.sub(r'(?m)^( "digest": |  "[\w./+-]+": )"[0-9a-f]{64}"', r'\1"DIGEST"', text)
    # The hook's version and hash follow its code.
    text = re.sub(r"1\+h[0-9a-f]{12}", "HOOK", text)
    text = re.sub(r"(HOOK[^\n]*\n[^\n]*sha256\W+)[0-9a-f]{64}", r"\1DIGEST", text)
    stored = SNAPSHOTS / f"{name}.txt"
    if os.environ.get("REWRITE_SNAPSHOTS"):
        stored.write_text(text, encoding="utf-8")
    assert text == stored.read_text(encoding="utf-8")


def without_code(path, data):
    """Scripts have tests of their own, so only the settings inside them are kept."""
    if path.endswith(".whl"):
        return zipfile.ZipFile(io.BytesIO(data)).read("envgen_hook/settings.json").decode()
    text = data.decode()
    return re.search(r'(?s)loads\(r"""\n(.*?)"""', text)[1] if path.endswith(".py") else text


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_commands(name, alone):
    (alone / "cudart.log").write_text("Could not load dynamic library 'cudart64_101.dll'\n")
    compare(name, "\n".join(map(transcript, TRANSCRIPTS[name])))


@pytest.mark.parametrize("name", BUNDLES)
def test_bundles(name, bundle):
    if name == "team":
        bundle.mkdir()
        (bundle / "envgen.yml").write_text(TEAM)
    assert transcript(f"make {BUNDLES[name]}").endswith("[exit 0]\n")
    files = contents(bundle).items()
    compare(f"bundle-{name}", "".join(f"==> {p}\n{without_code(p, data)}" for p, data in files))
