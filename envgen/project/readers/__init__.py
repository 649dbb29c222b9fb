"""One reader for each format. A reader tells whether a file is its own, and yields its facts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from envgen.errors import InputError
from envgen.project.facts import Fact
from envgen.project.file import ProjectFile
from envgen.project.readers import (
    conda,
    condalocks,
    environment,
    locks,
    pipfile,
    pixi,
    pyproject,
    requirements,
    setupcfg,
    setuppy,
)


@dataclass(frozen=True)
class Reader:
    applies: Callable[[ProjectFile], bool]
    read: Callable[[ProjectFile], Iterator[Fact]]


# The first that applies reads the file, so the loosest tests come last.
READERS = {
    "setup.py": Reader(setuppy.applies, setuppy.read),
    "uv.lock": Reader(locks.applies_to_uv, locks.read_uv),
    "poetry.lock": Reader(locks.applies_to_poetry, locks.read_poetry),
    "pylock.toml": Reader(locks.applies_to_pylock, locks.read_pylock),
    "Pipfile.lock": Reader(pipfile.applies_to_lock, pipfile.read_lock),
    "conda-lock.yml": Reader(condalocks.applies_to_conda_lock, condalocks.read_conda_lock),
    "pixi.lock": Reader(condalocks.applies_to_pixi_lock, condalocks.read_pixi_lock),
    "pixi.toml": Reader(pixi.applies, pixi.read),
    "pyproject.toml": Reader(pyproject.applies, pyproject.read),
    "Pipfile": Reader(pipfile.applies, pipfile.read),
    "setup.cfg": Reader(setupcfg.applies, setupcfg.read),
    "environment.yml": Reader(environment.applies, environment.read),
    "conda list": Reader(conda.applies, conda.read),
    "requirements.txt": Reader(requirements.applies, requirements.read),
}


def facts_in(file: ProjectFile) -> Iterator[Fact]:
    reader = next((each for each in READERS.values() if each.applies(file)), None)
    if reader:
        return reader.read(file)
    if not file.text.strip():
        raise InputError(f"{file.path} lists no packages", hint="check that it was saved whole")
    raise InputError(
        f"envgen does not read a file of this kind: {file.path}",
        hint="give the project's folder, or its requirements.txt, environment.yml, pyproject.toml, "
        "Pipfile, pixi.toml, setup.py or lock file",
    )
