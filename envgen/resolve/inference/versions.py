"""What follows from the chosen TensorFlow: Python, limits on the other libraries, and a date."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from envgen.base.days import days_after
from envgen.base.versions import minor, numbers
from envgen.catalog.load import load_catalog
from envgen.catalog.packages import pip_name
from envgen.project.adoption import Adoption, Inferred
from envgen.resolve.inference import aims
from envgen.resolve.inference.evidence import Day, Evidence
from envgen.resolve.inference.libraries import Window
from envgen.resolve.inference.stack import Chosen
from envgen.resolve.targetlayers import TargetLayers
from envgen.target.dependency import Dependency

# Code newer than this is served by the set that envgen was last tested with.
_RECENT_DAYS = 180
# This many pins date a project better than git does.
_FEWEST_PINS = 3
# Any release that a solver would take has a name that is older than TensorFlow by this much.
_LONG_SINCE_DAYS = 365


def with_python(chosen: Chosen, evidence: Evidence, layers: TargetLayers) -> Adoption:
    adoption, candidate = chosen.adoption, chosen.candidate
    if not candidate or layers.spec(adoption.keys).python:
        return adoption
    for found in _pythons(chosen, evidence):
        if found.value in adoption.pythons and candidate.allows(python=found.value):
            return adoption.with_keys(python=found.value).inferring([found])
    return adoption


def _pythons(chosen: Chosen, evidence: Evidence) -> Iterator[Inferred]:
    for found in (each for each in evidence.survey.models if each.is_needed):
        why = "has a Lambda layer, which holds that Python's bytecode"
        newest_first = sorted(found.model.pythons, key=numbers, reverse=True)
        yield from (Inferred("Python", python, found.name, why) for python in newest_first)
    if not chosen.is_as_written:
        return
    if evidence.colab and evidence.colab[0].python:
        runtime, when = evidence.colab
        yield Inferred("Python", runtime.python, when.where, when.why)
    for each in aims.stated_pythons(evidence):
        if each.value.startswith("=="):
            yield Inferred("Python", minor(each.value[2:]), each.where, aims.said(each))


def with_library_limits(
    adoption: Adoption,
    windows: Sequence[Window],
    chosen: Chosen,
    evidence: Evidence,
    layers: TargetLayers,
) -> Adoption:
    born = load_catalog().born(chosen.candidate.minor) if chosen.candidate else None
    long_since = days_after(born or _last_tested(), -_LONG_SINCE_DAYS)
    if (
        evidence.colab
        and chosen.candidate
        and chosen.candidate.minor == evidence.colab[0].tensorflow
    ):
        runtime, when = evidence.colab
        present = {"numpy", *(each.name for each in adoption.dependencies)}
        limits = {w.library: [b.specifier for b in (w.lower, w.upper) if b] for w in windows}
        for name, series in runtime.versions.items():
            serves = series in SpecifierSet(",".join(limits.get(name, ())))
            if name in present - {"keras", "tensorflow"} and serves:
                adoption = _limited(adoption, name, f"=={series}.*", when, layers)
    for window in windows:
        if window.lower and window.lower.day.day > long_since:
            lower = window.lower
            adoption = _limited(adoption, window.library, lower.specifier, lower.day, layers)
        if upper := window.upper:
            adoption = _limited(adoption, window.library, upper.specifier, upper.day, layers)
    return adoption


def _limited(
    adoption: Adoption, name: str, specifier: str, reason: Day, layers: TargetLayers
) -> Adoption:
    """A limit that the user or the project has set at that end stays as it is."""
    old = next(
        (each for each in layers.spec(adoption.target).dependencies if pip_name(each.name) == name),
        None,
    )
    same_end = ("==", "~=", "<") if specifier.startswith("<") else ("=", ">")
    if old and old.specifier and old not in adoption.dependencies:
        return adoption
    if old and (old.is_direct or old.in_conda or any(sign in old.specifier for sign in same_end)):
        return adoption
    both = SpecifierSet(old.specifier if old else "") & specifier
    floors = [clause.version for clause in both if clause.operator == ">="]
    if floors and not any(map(both.contains, floors)):
        return adoption
    new = replace(old or Dependency(name, origin=reason.where), specifier=str(both))
    others = tuple(each for each in adoption.dependencies if each != old)
    # The limit's reason takes the place of the import's.
    told = tuple(
        each for each in adoption.inferred if (each.subject, each.value) != ("Package", name)
    )
    limited = replace(adoption, dependencies=(*others, new), inferred=told)
    return limited.inferring([Inferred("Package", name + specifier, reason.where, reason.why)])


def with_date(
    adoption: Adoption, chosen: Chosen, evidence: Evidence, day: Day | None, layers: TargetLayers
) -> Adoption:
    """`day` is the code's, moved to when its libraries had the names that it uses."""
    spec, catalog = layers.spec(adoption.target), load_catalog()
    if spec.as_of or _is_dated_by_pins(adoption, chosen):
        return adoption
    day = evidence.day if day and evidence.day and evidence.day.day > day.day else day
    if candidate := chosen.candidate:
        title, ended = f"TensorFlow {candidate.minor}", catalog.superseded(candidate.minor)
        born = catalog.born(candidate.minor) or ""
        last = Day(days_after(ended, -1), title, "was the newest until then") if ended else None
        allows_later = spec.tensorflow and any(
            numbers(stack.minor) > numbers(candidate.minor) and stack.version in spec.tensorflow
            for stack in catalog.stacks
        )
        if day and day.day < born:
            day = Day(born, title, f"came out then, after the code's day, {day.day}")
        elif last and allows_later and (not day or day.day > last.day):
            # The user's own range stays as it is, and the date picks from it.
            day = last
        elif not day and any(each.subject == "Package" for each in adoption.inferred):
            day = last
    if not day or day.day > days_after(_last_tested(), -_RECENT_DAYS):
        return adoption
    found = Inferred("Packages as of", day.day, day.where, day.why)
    return adoption.with_keys(**{"as-of": day.day}).inferring([found])


def _is_dated_by_pins(adoption: Adoption, chosen: Chosen) -> bool:
    inferred = {each.value for each in adoption.inferred}
    pins = [d for d in adoption.dependencies if "==" in d.specifier and str(d) not in inferred]
    return chosen.is_declared or (len(pins) >= _FEWEST_PINS and chosen.is_as_written)


def _last_tested() -> str:
    return max(run.date for run in load_catalog().runs)
