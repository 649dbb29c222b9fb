"""`--from`: read a project, and settle its TensorFlow, Keras and Python against the matrices."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from envgen.base.versions import minor, numbers
from envgen.catalog.load import load_catalog
from envgen.catalog.packages import package_facts
from envgen.catalog.stacks import TENSORFLOW
from envgen.choose.plans import plan_targets
from envgen.errors import InputError, NoFitError
from envgen.model.plan import Plan
from envgen.project.adopt import adopt
from envgen.project.adoption import Adoption, Note, Relaxed
from envgen.project.facts import Needs, OptionalList
from envgen.project.file import Reading
from envgen.project.inference.survey import inferable, project_of
from envgen.project.merging import combined, name_on_pip
from envgen.project.optional import require_offered, selected
from envgen.project.reading import read_paths
from envgen.resolve.inference.merge import infer
from envgen.resolve.inference.packages import OpenIndex
from envgen.resolve.targetlayers import TargetLayers
from envgen.target import values
from envgen.target.dependency import (
    Dependency,
    FromIndex,
    FromPath,
    parse_dependency,
    relative_to_bundle,
)
from envgen.target.options import Target


def read_project(
    paths: Sequence[Path], wanted: Sequence[OptionalList], layers: TargetLayers, bundle: Path
) -> Adoption:
    """All that the project declares, with its paths relative to the bundle."""
    spec = layers.spec(Target())
    reading = Reading(spec.runs_on)
    # A script or a model is no list, but the lists of the project around a script hold for it.
    lists = filter(None, (project_of(path) if inferable(path) else path for path in paths))
    facts = read_paths(list(dict.fromkeys(lists)), reading, on_gpu=bool(spec.gpus))
    require_offered(wanted, facts)
    python = layers.given.python and values.python(layers.given.python)
    adoption = adopt(selected(facts, wanted), spec.runs_on, python)
    taken = (fact.origin.file for fact in adoption.facts if not fact.only_with)
    # The lists that are taken only by --group are opened apart from the others.
    files = [
        *reading.files,
        *(path for path in taken if path.suffix in (".txt", ".in", ".yml", ".yaml")),
    ]
    return replace(
        adoption,
        dependencies=tuple(_relative(each, bundle) for each in adoption.dependencies),
        files=tuple(dict.fromkeys(files)),
    )


def settled(
    adoption: Adoption,
    paths: Sequence[Path],
    layers: TargetLayers,
    by_hand: Target,
    index: OpenIndex | None,
) -> Adoption:
    """Fitted to the options, the code and the matrices. `by_hand` has keys set in envgen.yml."""
    adoption = _yielding_keys(_yielding_pins(adoption, layers), layers, by_hand)
    adoption = infer(_without_tensorflow(adoption, layers), paths, layers, index)
    return _framed(_with_a_known_tensorflow(adoption), layers)


def _relative(dependency: Dependency, bundle: Path) -> Dependency:
    if not isinstance(dependency.source, FromPath):
        return dependency
    return parse_dependency(relative_to_bundle(str(dependency), bundle), dependency.origin)


def _yielding_pins(adoption: Adoption, layers: TargetLayers) -> Adoption:
    """The user's own entries come before the project's."""
    own = [parse_dependency(text) for text in (*layers.saved.add, *layers.given.add)]
    by_name = {name_on_pip(each): each for each in own if each.name}
    places = {each.source.path for each in own if isinstance(each.source, FromPath)}
    for each in adoption.dependencies:
        mine = by_name.get(name_on_pip(each))
        if isinstance(each.source, FromPath) and each.source.path in places:
            adoption = adoption.exchanging(each, None)
        elif (
            mine
            and each.is_direct
            and mine.source == FromIndex()
            and str(mine) not in layers.given.add
        ):
            raise InputError(
                f"{each.origin} takes {each.name} from {each}, and envgen.yml has it from an index",
                hint=f"they may be different packages: first run `envgen remove {each.name}`",
            )
        # A bare name asks for no version, so the project's holds beside it.
        elif mine and (mine == each or mine != Dependency(mine.name) or each.in_conda):
            adoption = _giving_way(adoption, each, mine, is_given=str(mine) in layers.given.add)
    return adoption


def _giving_way(
    adoption: Adoption, theirs: Dependency, mine: Dependency, is_given: bool
) -> Adoption:
    both = combined(mine, theirs)
    if both == mine or (both and mine.in_conda != theirs.in_conda and not theirs.specifier):
        return adoption.exchanging(theirs, None)
    if both and mine.in_conda == theirs.in_conda:
        return adoption
    if is_given:
        note = Note(theirs.origin, str(theirs), f"left out; you gave --add {mine}")
        return adoption.exchanging(theirs, None).noting([note])
    why = f"envgen.yml has {mine}, which `envgen remove {mine.name}` takes out"
    return adoption.changing(theirs, None, why)


def _yielding_keys(adoption: Adoption, layers: TargetLayers, by_hand: Target) -> Adoption:
    options, keys = layers.given.declared(), adoption.keys.declared()
    overruled = [key for key in keys if key in options and key != "indexes"]
    for key in (key for key in overruled if options[key] != keys[key]):
        was = f"{key} {keys[key]}"
        if options[key] == by_hand.declared().get(key):
            why = f"envgen.yml has {key}: {options[key]}"
            adoption = adoption.noting(relaxed=[Relaxed(key, was, f"{key} {options[key]}", why)])
        else:
            adoption = adoption.noting(
                [Note("", was, f"left out; you gave --{key} {options[key]}")]
            )
    if "keras" in options:
        for each in adoption.dependencies:
            if each.name in ("keras", "tf-keras") and not each.is_direct:
                note = Note(
                    each.origin, str(each), f"left out; you gave --keras {options['keras']}"
                )
                adoption = adoption.exchanging(each, None).noting([note])
    return adoption.with_keys(**dict.fromkeys(overruled))


def _without_tensorflow(adoption: Adoption, layers: TargetLayers) -> Adoption:
    """For a target on another back end."""
    if layers.spec(Target()).backend == TENSORFLOW:
        return adoption
    lines = (fact for fact in adoption.facts if isinstance(fact, Needs) and not fact.only_with)
    why = "Keras runs on another back end here"
    relaxed = [
        Relaxed("tensorflow", line.text, None, why)
        for line in lines
        if line.dependency.name in package_facts().tensorflows
    ]
    return adoption.with_keys(tensorflow=None).noting(relaxed=relaxed[:1])


def _with_a_known_tensorflow(adoption: Adoption) -> Adoption:
    """A pre-release, or a patch that never came out, gives way to its own series."""
    was, versions = adoption.keys.tensorflow, [stack.version for stack in load_catalog().stacks]
    series = re.fullmatch(r"(?:==)?v?(\d+\.\d+)[\w.+-]*", was or "")
    if not was or not series or series[1] not in map(minor, versions):
        return adoption
    if any(version in values.tensorflow(was) for version in versions):
        return adoption
    return _moved(adoption, "tensorflow", series[1], "envgen knows no such release of it")


def _framed(adoption: Adoption, layers: TargetLayers) -> Adoption:
    """Loosen Keras and Python until a stack fits. TensorFlow stays: the code is for it."""
    failure = None
    for candidate in _loosenings(adoption, layers):
        try:
            python = _plan(candidate, layers).choice.python
        except (NoFitError, InputError) as error:
            failure = error
            continue
        if python in candidate.pythons or candidate.keys.python or layers.given.python:
            return candidate
    freed = adoption.with_keys(python=None, keras=None)
    _plan(freed, layers)
    assert failure, "the last loosening allows any Python"
    raise failure


def _loosenings(adoption: Adoption, layers: TargetLayers) -> Iterator[Adoption]:
    own = adoption.keys.keras
    steps = [".".join(own.split(".")[:n]) for n in (2, 1)] if own else []
    why = "no TensorFlow that fits here works with it"
    kerases = [
        _moved(_without_keras_pin(adoption), "keras", now, why)
        for now in dict.fromkeys([*steps, None])
        if own and now != own
    ]
    if own and own.count(".") == 2:
        # The matrices may know only its series, and the index that very release.
        pin = Dependency("keras", f"=={own}")
        pinned = replace(adoption, dependencies=(*_without_keras_pin(adoption).dependencies, pin))
        kerases.insert(0, pinned.with_keys(keras=steps[0]))
    for each in (adoption, *kerases):
        yield each
        if not each.keys.python and not layers.given.python and each.pythons != values.PYTHONS:
            yield from (each.with_keys(python=python) for python in each.pythons)
    if layers.given.python:
        return
    was = adoption.keys.python or adoption.pythons[0]
    why = "no TensorFlow that fits here has a build for it"
    for each in (adoption, *kerases):
        for python in sorted(values.PYTHONS, key=lambda p: _distance(p, was)):
            yield _moved(each.with_keys(python=was), "python", python, why)


def _without_keras_pin(adoption: Adoption) -> Adoption:
    kept = (each for each in adoption.dependencies if each.name != "keras" or each.is_direct)
    return replace(adoption, dependencies=tuple(kept))


def _distance(python: str, other: str) -> int:
    """Python 2 counts as older than every Python 3."""
    return abs(numbers(python)[1] - (numbers(other)[1] if other.startswith("3") else 0))


def _moved(adoption: Adoption, key: str, now: str | None, why: str) -> Adoption:
    was = str(adoption.keys.declared()[key]).removeprefix("==")
    relaxed = Relaxed(key, f"{key} {was}", f"{key} {now or 'of any version'}", why)
    return adoption.with_keys(**{key: now}).noting(relaxed=[relaxed])


def _plan(adoption: Adoption, layers: TargetLayers) -> Plan:
    return plan_targets([layers.spec(adoption.keys)], load_catalog(), {}, False)[0]
