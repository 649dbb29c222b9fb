"""Which TensorFlow a project's statements and dates point to, whatever its code needs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from envgen.base.versions import major, minor, numbers
from envgen.catalog.load import load_catalog
from envgen.catalog.stacks import Stack
from envgen.project.adoption import Adoption
from envgen.project.facts import Needs
from envgen.project.inference.facts import Mention
from envgen.resolve.inference.candidates import kerases_of
from envgen.resolve.inference.evidence import Day, Evidence

# TensorFlow 1.15 is further from 2.0 than from 1.14.
_STEPS_BETWEEN_MAJORS = 4
_VERBS = {"installs": "asks for", "advises": "installs", "states": "says", "ran": "ran on"}
_TITLES = {"tensorflow": "TensorFlow", "keras": "Keras", "cuda": "CUDA", "python": "Python"}
_CUDA_PACKAGES = ("cudatoolkit", "cuda-toolkit", "cuda-version", "cuda", "cuda-runtime")


@dataclass(frozen=True)
class Aim:
    minors: frozenset[str]
    where: str
    why: str
    # Whether it names TensorFlow's version, and does not merely suggest it.
    is_stated: bool = False

    def distance(self, to: str) -> float:
        """Of two equally far, the older is nearer: code is not written for a future release."""
        return min(steps(to, m) + (0.5 if numbers(to) > numbers(m) else 0) for m in self.minors)


def steps(one: str, other: str) -> int:
    minors = load_catalog().minors
    between = _STEPS_BETWEEN_MAJORS if major(one) != major(other) else 0
    return abs(minors.index(one) - minors.index(other)) + between


def minor_of(day: str) -> str:
    """The newest TensorFlow on that day."""
    catalog = load_catalog()
    existing = (each for each in catalog.minors if (catalog.born(each) or "9999") <= day)
    return next(existing, catalog.minors[-1])


def aim_of(day: Day) -> Aim:
    return Aim(frozenset({minor_of(day.day)}), day.where, day.why)


def said(mention: Mention) -> str:
    """As in "says TensorFlow 2.7"."""
    versions = re.sub(r"^==|\.\*|\.99", "", mention.value)
    return f"{_VERBS[mention.kind]} {_TITLES.get(mention.subject, mention.subject)} {versions}"


def aims_of(evidence: Evidence, adoption: Adoption, day: Day | None) -> list[Aim]:
    """The most trusted first. A later one only decides between what the earlier ones allow."""
    tensorflows = evidence.stating("tensorflow")
    aims = [*of_cuda_pins(adoption)]
    for kind in ("installs", "advises", "states"):
        aims += _of_tensorflow([each for each in tensorflows if each.kind == kind], day)
    if not evidence.survey.code:
        aims += _of_models(evidence)
    aims += _of_tensorflow([each for each in tensorflows if each.kind == "ran"], None)
    if evidence.colab:
        runtime, when = evidence.colab
        aims.append(Aim(frozenset({runtime.tensorflow}), when.where, when.why, is_stated=True))
    for subject, minors_with in (("keras", _with_keras), ("cuda", _with_cuda)):
        aims += [_implied(each, minors_with) for each in evidence.stating(subject)[:1]]
    python = stated_pythons(evidence)[:1]
    aims += [_implied(each, _with_python) for each in python]
    aims += [aim_of(day)] if day else [*_of_models(evidence), *map(_heyday, python)]
    return [aim for aim in aims if aim.minors]


def stated_pythons(evidence: Evidence) -> list[Mention]:
    """Notebooks' kernels count only where they all agree."""
    stated = evidence.stating("python")
    kernels = {each.value for each in stated if each.kind == "ran"}
    return [each for each in stated if each.kind != "ran" or len(kernels) == 1]


def matching(value: str, versions: Sequence[str]) -> list[str]:
    """The versions that a specifier allows, or else the nearest to it. Any patch will do."""
    try:
        specifier = SpecifierSet(re.sub(r"(==\d+\.\d+)\.[\w.+*]+", r"\1.*", value))
    except InvalidSpecifier:
        return []
    found = [v for v in versions if v in specifier or f"{minor(v)}.99" in specifier]
    named = numbers(value.lstrip("=<>~"))
    earlier = [version for version in versions if numbers(version) <= named]
    if found or not versions or named[:1] > max(map(numbers, versions))[:1]:
        return found
    return [max(earlier, key=numbers) if earlier else min(versions, key=numbers)]


def _of_tensorflow(mentions: list[Mention], day: Day | None) -> Iterator[Aim]:
    """Several in one README are alternatives, for other branches or systems."""
    aims = []
    for mention in mentions:
        # "TensorFlow 2.0" in a sentence often means only "not 1".
        is_loose = day and mention.kind == "states" and mention.value == "==2.0.*"
        minors = matching("==2.*" if is_loose else mention.value, load_catalog().minors)
        aims.append(Aim(frozenset(minors), mention.where, said(mention), len(minors) == 1))
    aims = [aim for aim in aims if aim.minors]
    if day:
        newest = numbers(minor_of(day.day))
        aims = [aim for aim in aims if min(map(numbers, aim.minors)) <= newest] or aims
    exact = [aim for aim in aims if aim.is_stated]
    if len({aim.minors for aim in exact}) > 1:
        either = frozenset().union(*(aim.minors for aim in exact))
        yield replace(exact[0], minors=either, is_stated=False)
        # The date, if there is one, chooses between them.
        exact.sort(key=lambda aim: aim.distance(minor_of(day.day)) if day else 0)
    yield from (exact or aims)[:1]


def of_cuda_pins(adoption: Adoption) -> Iterator[Aim]:
    for fact in (each for each in adoption.facts if isinstance(each, Needs)):
        package = fact.dependency
        is_cuda = package.name in _CUDA_PACKAGES or package.name.startswith("nvidia-cuda-runtime")
        if is_cuda and (version := re.fullmatch(r"[= ]*(\d+\.\d+)[\w.*]*", package.specifier)):
            minors = frozenset(_with_cuda(f"=={version[1]}.*"))
            yield Aim(minors, str(fact.origin), f"pins CUDA {version[1]}")
            return


def _of_models(evidence: Evidence) -> Iterator[Aim]:
    for found in evidence.survey.models[:1]:
        minors = [each for each in found.model.written_with if each in load_catalog().minors]
        why = f"was saved by {found.model.saved_by}"
        yield from (Aim(frozenset(some), found.name, why, True) for some in (minors, minors[:1]))


def _implied(mention: Mention, minors_with: Callable[[str], list[str]]) -> Aim:
    return Aim(frozenset(minors_with(mention.value)), mention.where, said(mention))


def _heyday(python: Mention) -> Aim:
    """A Python was most used about halfway through the TensorFlows that were built for it."""
    minors = sorted(set(_with_python(python.value)), key=numbers)
    is_exact = python.value.startswith("==") and load_catalog().minors[0] not in minors
    middle = minors[len(minors) // 2 :][:1] if is_exact else []
    return Aim(frozenset(middle), python.where, said(python))


def _with(value: str, versions_of: Callable[[Stack], Sequence[str]]) -> list[str]:
    have = {stack.minor: set[str]() for stack in load_catalog().stacks}
    for stack in load_catalog().stacks:
        have[stack.minor].update(versions_of(stack))
    wanted = set(matching(value, sorted(set().union(*have.values()))))
    return [each for each, versions in have.items() if versions & wanted]


def _with_keras(value: str) -> list[str]:
    any_3 = re.sub(r"^(==|>=)3\..*", "==3.*", value)
    return _with(any_3, lambda s: [k.version for k in kerases_of(s) if k.package == "keras"])


def _with_cuda(value: str) -> list[str]:
    return _with(value, lambda stack: [minor(stack.built_cuda)] if stack.built_cuda else [])


def _with_python(value: str) -> list[str]:
    return [] if value.startswith("==2") else _with(value, lambda stack: stack.pythons)
