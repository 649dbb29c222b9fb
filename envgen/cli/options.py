"""The options that commands share."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from envgen.cli.output import show_traced
from envgen.target.options import HELP, LISTS


def _gpu_names(incomplete: str) -> list[str]:
    from envgen.hardware.names import known_names

    # Shells split a completion at its spaces, and keep only those that start as typed.
    full = [name for name in known_names() if re.fullmatch(r"[\w -]+", name)]
    short = [re.sub(r"^(GeForce|NVIDIA) (?=[A-Z])", "", name) for name in full]
    words = dict.fromkeys(name.replace(" ", "-") for name in (*full, *short))
    typed = incomplete.lower()
    return [incomplete + word[len(typed) :] for word in words if word.lower().startswith(typed)]


def _be_verbose(wanted: bool) -> None:
    if wanted:
        from envgen.base import process

        process.watch(show_traced)


def _text(flag: str, metavar: str, text: str) -> Any:
    return Option(flag, metavar=metavar, help=text, show_default=False)


def _key(key: str, metavar: str = "VERSION", **more: Any) -> Any:
    """The option for a key of envgen.yml."""
    text = HELP[key] + (" Repeatable." if key in LISTS else "")
    return Option(f"--{key}", metavar=metavar, help=text, show_default=False, **more)


def _switch(key: str) -> Any:
    opposite = key.replace("with-", "without-")
    return Option(f"--{key}/--{opposite}", help=HELP[key], show_default=False)


Gpu = Annotated[list[str] | None, _key("gpu", "NAME", autocompletion=_gpu_names)]
GpuName = Annotated[
    list[str] | None,
    Argument(metavar="[NAME]", help="Default: this machine's cards.", autocompletion=_gpu_names),
]
Os = Annotated[str | None, _key("os", "OS")]
Glibc = Annotated[str | None, _key("glibc")]
Python = Annotated[str | None, _key("python")]
Keras = Annotated[str | None, _key("keras")]
For = Annotated[list[str] | None, _key("for", "NAME")]
TensorFlow = Annotated[str | None, _key("tensorflow")]
TensorFlowApi = Annotated[str | None, _key("tensorflow-api", "1|2")]
Driver = Annotated[str | None, _key("driver")]
Cuda = Annotated[str | None, _key("cuda")]
CudaFrom = Annotated[str | None, _key("cuda-from", "SOURCE")]
Add = Annotated[list[str] | None, _key("add", "PACKAGE")]
Name = Annotated[str | None, _key("name", "NAME")]
WithR = Annotated[bool | None, _switch("with-r")]
WithSpyder = Annotated[bool | None, _switch("with-spyder")]
WithJupyterLab = Annotated[bool | None, _switch("with-jupyterlab")]
Export = Annotated[list[str] | None, _key("export", "FORMAT")]
AsOf = Annotated[str | None, _key("as-of", "DATE")]
Backend = Annotated[str | None, _key("backend", "NAME")]
Arch = Annotated[str | None, _key("arch", "NAME")]
Indexes = Annotated[
    list[str] | None,
    _text("--index", "NAME=URL", "A private index that serves the packages being added."),
]
Strict = Annotated[bool, Option("--strict", help="With --from: refuse to loosen or drop a pin.")]
Extras = Annotated[
    list[str] | None, _text("--extra", "NAME", "With --from: also take this extra. Repeatable.")
]
Groups = Annotated[
    list[str] | None, _text("--group", "NAME", "With --from: also take this group. Repeatable.")
]
FromSmi = Annotated[
    Path | None, _text("--from-smi", "FILE", "Read a machine's nvidia-smi or deviceQuery output.")
]
FromFiles = Annotated[
    list[Path] | None, _text("--from", "FILE", "Adopt a project's dependency file, or its folder.")
]
Label = Annotated[str | None, _text("--target", "NAME", "One of the targets in envgen.yml.")]
Out = Annotated[Path | None, _text("--out", "DIR", "The bundle's folder. Default: gpu-env.")]
Bundle = Annotated[
    Path | None, Argument(metavar="[DIR]", help="The bundle's folder. Default: gpu-env.")
]
Prefix = Annotated[Path | None, _text("--prefix", "DIR", "The environment's folder.")]
Venv = Annotated[bool, Option("--venv", help="A venv in place of a conda environment.")]
AllowCpu = Annotated[
    bool, Option("--allow-cpu", help="Install and test where there is no usable GPU.")
]
BundleOption = Annotated[
    Path | None, _text("--bundle", "DIR", "The bundle's folder. Default: the nearest gpu-env.")
]
TakeOver = Annotated[bool, Option("--force", help="Take over another bundle's environment.")]
NoSync = Annotated[bool, Option("--no-sync", help="Stop after locking.")]
Offline = Annotated[bool, Option("--offline", help="Use only what is in the cache.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Verbose = Annotated[
    bool,
    Option(
        "--verbose", help="Show each program that is run, and its output.", callback=_be_verbose
    ),
]
