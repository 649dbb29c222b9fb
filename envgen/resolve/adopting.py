"""`--from`: read a project, and settle its TensorFlow, Keras and Python against the matrices."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from envgen.base.versions import minor, numbers
from envgen.base.wording import listing
from envgen.catalog.load import load_catalog
from envgen.catalog.packages import pip_name
from envgen.catalog.stacks import TENSORFLOW
from envgen.choose.plans import plan_targets
from envgen.errors import InputError, NoFitError
from envgen.model.plan import Plan
from envgen.project.adopt import adopt
from envgen.project.adoption import Adoption, Note, Relaxed
from envgen.project.files import project_files, read_project_file
from envgen.report import Reporter
from envgen.target import values
from envgen.target.formats import Format
from envgen.target.options import Target
from envgen.target.spec import Spec, parse_target


@dataclass(frozen=True)
class TargetLayers:
    """The target that a project is fitted to."""

    # What envgen.yml holds already, which the project overrides, and what overrides the project.
    saved: Target
    given: Target
    label: str | None
    format: Format

    def spec(self, adopted: Target) -> Spec:
        return parse_target(
            self.saved.updated(adopted).updated(self.given), self.label, self.format
        )


Fit = Callable[[Adoption, TargetLayers], Adoption]


def adopted(paths: Sequence[Path], setting: TargetLayers, reporter: Reporter) -> Adoption:
    """No index is asked."""
    files = tuple(_file_in(path, reporter) for path in paths)
    lines = [line for file in files for line in read_project_file(file)]
    spec = setting.spec(Target())
    python = setting.given.python and values.python(setting.given.python)
    adoption = _yielding_to(setting, replace(adopt(lines, spec.runs_on, python), files=files))
    return _framed(_with_a_known_tensorflow(adoption), setting)


def announce(adoption: Adoption, reporter: Reporter, *, strict: bool) -> None:
    for line in adoption.report:
        reporter.notice(line)
    if strict and adoption.relaxed:
        raise NoFitError(
            "the project's packages cannot hold as written",
            details=[f"{each.was}: {each.why}." for each in adoption.relaxed],
            hint="mend those lines, or leave out --strict to have them loosened",
        )
    for each in adoption.relaxed:
        reporter.warning(str(each))


def _file_in(path: Path, reporter: Reporter) -> Path:
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a name that is too long.)
        return path
    best, *others = project_files(path)
    unread = f", and not {listing([p.name for p in others], 'or')}" if others else ""
    reporter.notice(f"Reading {best}{unread}.")
    return best


def _yielding_to(setting: TargetLayers, adoption: Adoption) -> Adoption:
    """The user's own options and pins come before the project's."""
    own = {pip_name(values.package_name(t)): t for t in (*setting.saved.add, *setting.given.add)}
    wanted, notes = [], []
    for each in adoption.wanted:
        mine = own.get(pip_name(each.name))
        # A bare name asks for no version.
        if mine is None or (re.fullmatch(r"[\w.-]+", mine) and not each.in_conda):
            wanted.append(each)
        elif mine != each.text:
            notes.append(Note(each.where, each.text, f"left out; you have {mine} under add:"))
    options, keys = setting.given.declared(), adoption.keys.declared()
    given = dict.fromkeys(options.keys() & keys.keys())
    for key in (key for key in given if options[key] != keys[key]):
        became = f"became {key}: {keys[key]}"
        overruled = f"left out; you gave --{key} {options[key]}"
        told = (
            replace(n, outcome=overruled) if n.outcome.endswith(became) else n
            for n in adoption.notes
        )
        adoption = replace(adoption, notes=tuple(told))
    if adoption.keys.tensorflow and setting.spec(Target()).backend != TENSORFLOW:
        why = "Keras runs on another back end here"
        adoption = _moved(adoption, "tensorflow", None, why)
    return adoption.with_keys(**given).noting(notes).with_wanted(wanted)


def _with_a_known_tensorflow(adoption: Adoption) -> Adoption:
    """A pre-release, or a patch that never came out, gives way to its own series."""
    was, versions = adoption.keys.tensorflow, [stack.version for stack in load_catalog().stacks]
    series = re.fullmatch(r"(?:==)?v?(\d+\.\d+)[\w.+-]*", was or "")
    if not was or not series or series[1] not in map(minor, versions):
        return adoption
    if any(version in values.tensorflow(was) for version in versions):
        return adoption
    return _moved(adoption, "tensorflow", series[1], "envgen knows no such release of it")


def _framed(adoption: Adoption, setting: TargetLayers) -> Adoption:
    """Loosen Keras and Python until a stack fits. TensorFlow stays: the code is for it."""
    failure = None
    for candidate in _loosenings(adoption, setting):
        try:
            python = _plan(candidate, setting).choice.python
        except (NoFitError, InputError) as error:
            failure = error
            continue
        if python in candidate.pythons or candidate.keys.python or setting.given.python:
            return candidate
    freed = adoption.with_keys(python=None, keras=None)
    _plan(freed, setting)
    assert failure, "the last loosening allows any Python"
    raise failure


def _loosenings(adoption: Adoption, setting: TargetLayers) -> Iterator[Adoption]:
    own = adoption.keys.keras
    steps = [".".join(own.split(".")[:n]) for n in (2, 1)] if own else []
    why = "no TensorFlow that fits here works with it"
    kerases = [
        _moved(adoption, "keras", now, why)
        for now in dict.fromkeys([*steps, None])
        if own and now != own
    ]
    for each in (adoption, *kerases):
        yield each
        if not each.keys.python and not setting.given.python and each.pythons != values.PYTHONS:
            yield from (each.with_keys(python=python) for python in each.pythons)
    if setting.given.python:
        return
    was = adoption.keys.python or adoption.pythons[0]
    why = "no TensorFlow that fits here has a build for it"
    for each in (adoption, *kerases):
        for python in sorted(values.PYTHONS, key=lambda p: _distance(p, was)):
            yield _moved(each.with_keys(python=was), "python", python, why)


def _distance(python: str, other: str) -> int:
    """Python 2 counts as older than every Python 3."""
    return abs(numbers(python)[1] - (numbers(other)[1] if other.startswith("3") else 0))


def _moved(adoption: Adoption, key: str, now: str | None, why: str) -> Adoption:
    was = str(adoption.keys.declared()[key]).removeprefix("==")
    relaxed = Relaxed(key, f"{key} {was}", f"{key} {now or 'of any version'}", why)
    return adoption.with_keys(**{key: now}).noting(relaxed=[relaxed])


def _plan(adoption: Adoption, setting: TargetLayers) -> Plan:
    return plan_targets([setting.spec(adoption.keys)], load_catalog(), {}, False)[0]
