"""What `make --from` would choose for the files in which a command failed."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from envgen.doctor.needs import Needs
from envgen.doctor.pins import MOVABLE, Pins
from envgen.doctor.project import Project
from envgen.errors import EnvgenError
from envgen.project.inference.survey import survey
from envgen.resolve.adopting import read_project, settled
from envgen.resolve.inference.merge import infer
from envgen.resolve.inference.packages import OpenIndex, may_provide
from envgen.resolve.targetlayers import TargetLayers
from envgen.target.dependency import FromPath
from envgen.target.options import Target


def versions_for(project: Project, paths: Sequence[Path]) -> Needs | None:
    """One change that serves all of these files, within the user's pins if there is one."""
    # A script from elsewhere imports the project's files, which a reading of it would not find.
    root = project.bundle.resolve().parent
    is_outside = not any(path.resolve().is_relative_to(root) for path in paths)
    if is_outside and any(path.suffix == ".py" for path in paths):
        paths = [root, *paths]
    options: list[tuple[int, Needs]] = []
    for kept in (Pins.of(project).given(project.declared), {}):
        with suppress(EnvgenError):
            layers = _layers(project, kept)
            listed = read_project(paths, [], layers, project.bundle)
            adoption = settled(listed, paths, layers, Target(), None)
            keys = adoption.keys.declared()
            chosen = {key: str(keys[key]) for key in MOVABLE if key in keys and key not in kept}
            if any(k != "as-of" and not project.has_key(k, v) for k, v in chosen.items()):
                tensorflows = (chosen.pop("tensorflow"),) if "tensorflow" in chosen else ()
                options.append((adoption.unserved, Needs(tensorflows, tuple(chosen.items()))))
                # A move to another TensorFlow that still fails the code is no cure.
                if not (tensorflows and adoption.unserved):
                    break
    return min(options, key=lambda option: option[0])[1] if options else None


def package_for(project: Project, file: Path, module: str, index: OpenIndex | None) -> str | None:
    """By the project's own words, or the proof that a public package has what the file uses."""
    layers = _layers(project, {})
    try:
        adoption = infer(read_project([file], [], layers, project.bundle), [file], layers, index)
    except EnvgenError:
        return None
    found = next((each for each in adoption.dependencies if may_provide(each.name, module)), None)
    # Its bare name would fetch whatever the public index has under that name.
    if not found or adoption.keys.indexes or isinstance(found.source, FromPath):
        return None
    return str(found) if found.is_direct or found.in_conda else found.name


def is_the_projects(file: Path, module: str) -> bool:
    """Whether the file's import means another file of its project, wherever that lies."""
    try:
        found = survey(file)
    except EnvgenError:
        return False
    outside = {imported.top for code in found.code for imported, _ in code.imports}
    return module in found.own_names and module not in outside


def _layers(project: Project, kept: dict[str, str]) -> TargetLayers:
    machine = {k: v for k, v in project.declared.declared().items() if k not in (*MOVABLE, "add")}
    label = project.locked.label
    return TargetLayers(Target.from_keys(machine), Target.from_keys(kept), label, project.format)
