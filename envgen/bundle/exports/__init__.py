"""One module for each value of `export:`. Each turns a target's contents into files, by name."""

from __future__ import annotations

from collections.abc import Callable

from envgen.bundle.contents import Contents
from envgen.bundle.exports import containers, explicit, pixi, pylock, uvproject

EXPORTS: dict[str, Callable[[Contents], dict[str, str]]] = {
    "apptainer": containers.apptainer_files,
    "dockerfile": containers.docker_files,
    "explicit": explicit.files,
    "pixi": pixi.files,
    "pylock": pylock.files,
    "uv": uvproject.files,
}
