"""What an added package asks of the stack, by general rules: its metadata, date and code."""

from __future__ import annotations

import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from envgen.base.days import days_after
from envgen.base.versions import at_least
from envgen.catalog.companions import Demand, companions
from envgen.catalog.packages import package_facts
from envgen.catalog.stacks import TENSORFLOW
from envgen.index.archives import OFTEN_UNDECLARED, Metadata, read_metadata, read_signs
from envgen.index.releases import PackageIndex, Release
from envgen.target.spec import Spec
from envgen.target.values import PYTHONS, may_apply, package_name

_NAMED_AFTER_IT = re.compile(r"(?!tensorboard).*(?:tensorflow|keras)|tf(?:-|2|x$)|.*-tf2?$")
# The share of a package's modules that import TensorFlow, from which it is built on it.
_BUILT_ON = 0.1
# In a longer list, only packages named after TensorFlow are opened.
_MOST_OPENED = 40
# Modules that used to come with every TensorFlow, so that packages never declared them.
_ONCE_FREE = {"pkg_resources": "setuptools<81", "pyparsing": "pyparsing", "six": "six"}
# NumPy releases that took names away: the day, and the last Python with an earlier NumPy.
_NUMPY_BREAKS = {"1.24": ("2022-12-18", "3.11"), "2": ("2024-06-16", "3.12")}


@dataclass(frozen=True)
class Studied:
    demand: Demand
    # Built on TensorFlow or Keras, so its version must be of the stack's time.
    is_companion: bool


def is_pinned(requirement: Requirement) -> bool:
    """Whether it is held to one release or one series."""
    return any(clause.operator in ("==", "===", "~=") for clause in requirement.specifier)


def is_named_after_tensorflow(name: str) -> bool:
    is_part = name in (*package_facts().tensorflows, "keras", "tf-keras") or name.startswith(
        ("keras-applications", "keras-preprocessing")
    )
    return name in companions() or (not is_part and bool(_NAMED_AFTER_IT.match(name)))


def study(spec: Spec, wanted: list[Requirement], projects: PackageIndex) -> list[Studied]:
    projects.prefetch(canonicalize_name(each.name) for each in wanted)
    opens_all = len(wanted) <= _MOST_OPENED
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda each: _study(spec, each, projects, opens_all), wanted))


def _study(spec: Spec, wanted: Requirement, projects: PackageIndex, opens_all: bool) -> Studied:
    name = canonicalize_name(wanted.name)
    demand, by_name = Demand(name), spec.backend == TENSORFLOW and is_named_after_tensorflow(name)
    project = projects.get(name)
    before = spec.as_of and days_after(spec.as_of, 1)
    releases = project.matching(wanted.specifier, before) if project else []
    releases = releases or (project.matching(wanted.specifier) if project else [])
    if not releases or name in (
        *package_facts().tensorflows,
        "keras",
        "tf-keras",
        "tensorboard",
        "torch",
    ):
        return Studied(demand, by_name)
    if wanted.specifier and wanted.marker is None:
        demand = replace(demand, pythons=_pythons(releases, spec))
    newest = releases[0]
    # A row speaks for a package's newest releases, and not for one that the user holds back.
    is_held_back = project and [newest] != project.matching(SpecifierSet(), before)[:1]
    is_known = spec.backend == TENSORFLOW and name in companions() and not wanted.specifier
    if is_known or not (by_name or opens_all):
        return Studied(demand, by_name)
    file = next(iter(newest.wheels(spec.runs_on)), newest.source)
    metadata = file and read_metadata(file, projects.network)
    if spec.backend != TENSORFLOW:
        # One that is written for Keras may count on what TensorFlow would have brought.
        if file and metadata and metadata.mentions_framework:
            demand = replace(
                demand, needs=_undeclared(metadata, read_signs(file, projects.network))
            )
        return Studied(demand, False)
    if metadata and _needs_torch(metadata, wanted, spec):
        demand = replace(demand, torch="")
    if not file or not metadata or not (by_name or metadata.mentions_framework):
        return Studied(demand, by_name)
    needs = _framework_needs(metadata, wanted, spec)
    signs = read_signs(file, projects.network)
    if not (by_name or needs or signs.get("framework", 0) >= _BUILT_ON):
        return Studied(demand, False)
    # Many name their TensorFlow only in an extra, so that users can choose its build.
    needs = needs or [
        each for each in map(Requirement, metadata.requires) if _is_tensorflow_extra(each)
    ]
    limit = _tensorflow_limit(needs, with_floors=is_pinned(wanted) and len(releases) == 1)
    keras_2 = name not in companions() and _wants_keras_2(metadata, signs)
    return Studied(
        replace(
            demand,
            tensorflow=str(limit),
            why=f"needs TensorFlow {limit} in version {newest.version}",
            keras_2=keras_2,
            plain_keras_2=keras_2 and _has_no_use_for_tf_keras(metadata, needs, signs),
            made_on=newest.day if is_held_back or name not in companions() else None,
            needs=_undeclared(metadata, signs),
        ),
        True,
    )


def _undeclared(metadata: Metadata, signs: Mapping[str, float]) -> tuple[str, ...]:
    declared = {package_name(text) for text in metadata.requires if "extra ==" not in text}
    forgotten = {sign: name for sign, name in OFTEN_UNDECLARED.items() if name not in declared}
    return tuple(text for sign, text in (_ONCE_FREE | forgotten).items() if signs.get(sign))


def serves(
    release: Release, wanted: Requirement, spec: Spec, minor: str, projects: PackageIndex
) -> bool:
    """Whether one release has the extras asked for, and does not stop short of this TensorFlow."""
    file = next(iter(release.wheels(spec.runs_on)), release.source)
    if not (metadata := file and read_metadata(file, projects.network)):
        return True
    extras = {*map(canonicalize_name, wanted.extras)} - {*map(canonicalize_name, metadata.extras)}
    ceiling = _tensorflow_limit(_framework_needs(metadata, wanted, spec), with_floors=False)
    return not extras and f"{minor}.0" in ceiling


def numpy_limits(release: Release, spec: Spec, python: str, projects: PackageIndex) -> list[str]:
    """For a release that uses names which a later NumPy has dropped."""
    later = [
        version
        for version, (day, last_python) in _NUMPY_BREAKS.items()
        if release.day and release.day < day and at_least(last_python, python)
    ]
    file = next(iter(release.wheels(spec.runs_on)), release.source)
    signs = read_signs(file, projects.network) if file and later else {}
    return [f"numpy<{version}" for version in later if signs.get(f"numpy_{version}")]


def _pythons(releases: list[Release], spec: Spec) -> tuple[str, ...] | None:
    def has_wheels(python: str) -> bool:
        return any(release.wheels(spec.runs_on, python) for release in releases)

    ready = tuple(filter(has_wheels, PYTHONS))
    return ready if 0 < len(ready) < len(PYTHONS) else None


def _framework_needs(metadata: Metadata, wanted: Requirement, spec: Spec) -> list[Requirement]:
    """What it needs, with the extras that were asked for, of TensorFlow and its kin."""
    found = []
    for need in map(Requirement, metadata.requires):
        name = canonicalize_name(need.name)
        if name in (*package_facts().tensorflows, "keras", "tf-keras") or is_named_after_tensorflow(
            name
        ):
            extras = ("", *wanted.extras)
            found += [need] * any(may_apply(need, spec.runs_on, spec.python, e) for e in extras)
    return found


def _needs_torch(metadata: Metadata, wanted: Requirement, spec: Spec) -> bool:
    needs = (need for need in map(Requirement, metadata.requires) if need.name.lower() == "torch")
    extras = ("", *wanted.extras)
    return any(may_apply(need, spec.runs_on, spec.python, e) for need in needs for e in extras)


def _is_tensorflow_extra(need: Requirement) -> bool:
    extra = r'extra == "(?:tf2?|tensorflow)(?:[-_]?gpu)?"'
    return need.name in ("tensorflow", "tensorflow-gpu") and bool(
        re.fullmatch(extra, str(need.marker))
    )


def _tensorflow_limit(needs: list[Requirement], *, with_floors: bool) -> SpecifierSet:
    """Older releases have lower floors, but never higher ceilings."""
    limits = {need.specifier for need in needs if need.name in package_facts().tensorflows}
    if len(limits) != 1:  # They depend on the Python, and the solver will tell.
        return SpecifierSet()
    (limit,) = limits
    ceilings = (str(clause) for clause in limit if clause.operator in ("<", "<="))
    return limit if with_floors else SpecifierSet(",".join(ceilings))


def _wants_keras_2(metadata: Metadata, signs: dict[str, float]) -> bool:
    needs = {canonicalize_name(n.name): n.specifier for n in map(Requirement, metadata.requires)}
    keras = needs.get(canonicalize_name("keras"))
    majors = {m for m in "23" for n in range(40) if keras and keras.contains(f"{m}.{n}.1")}
    if len(majors) == 1:
        return majors == {"2"}
    return not signs.get("keras_3") and ("tf-keras" in needs or bool(signs.get("keras_2")))


def _has_no_use_for_tf_keras(
    metadata: Metadata, needs: list[Requirement], signs: Mapping[str, float]
) -> bool:
    """It imports `keras`, and can have TensorFlow 2.15, the last where that is Keras 2."""
    if not signs.get("plain_keras") or signs.get("tf_keras"):
        return False
    limits = (need.specifier for need in needs if need.name in package_facts().tensorflows)
    pythons = re.search(r">=? *3\.(\d+)", metadata.requires_python)
    return all("2.15.1" in limit for limit in limits) and not (pythons and int(pythons[1]) > 11)
