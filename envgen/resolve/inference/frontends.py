"""The back end and the front ends that a project's files imply."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from envgen.base.wording import listing
from envgen.catalog.imports import import_facts
from envgen.catalog.stacks import BACKENDS, TENSORFLOW
from envgen.project.adoption import Inferred
from envgen.project.inference.facts import BACKEND, Place
from envgen.resolve.inference.evidence import Evidence, uses_the_stack
from envgen.resolve.inference.packages import Found
from envgen.target.dependency import Dependency, FromConda

_FRONT_END_OF = {"keras3": "r-keras3", "keras": "r-keras", "tensorflow": "r-keras"}


def backend_of(evidence: Evidence) -> Inferred | None:
    """None for TensorFlow."""
    if asked := evidence.stating(BACKEND):
        # A book may show each back end in turn, so the commonest counts.
        value = Counter(each.value for each in asked).most_common(1)[0][0]
        where = next(each.where for each in asked if each.value == value)
        found = Inferred("Back end", value, where, f"sets {BACKEND}")
        return found if value in BACKENDS and value != TENSORFLOW else None
    for model in evidence.survey.models if not evidence.survey.code else ():
        if model.model.backend in BACKENDS and model.model.backend != TENSORFLOW:
            return Inferred("Back end", model.model.backend, model.name, "was saved on it")
    return None


def front_ends_of(evidence: Evidence) -> Iterator[Inferred]:
    notebooks = [file for file in evidence.survey.code if file.source.is_notebook]
    for file in [each for each in notebooks if each.source.python][:1]:
        yield Inferred("Front end", "jupyter", file.path, "is a notebook")
    packages = dict(reversed(list(_r_packages(evidence))))
    if named := next((name for name in _FRONT_END_OF if name in packages), None):
        # R's tensorflow package serves beside either Keras.
        yield Inferred("Front end", _FRONT_END_OF[named], str(packages[named]), f"uses R's {named}")
    elif not any(map(uses_the_stack, evidence.survey.code)):
        lists = [each.path for each in evidence.survey.descriptions if each.r_packages]
        in_r = lists or [file.path for file in evidence.central if file.source.r_packages]
        if lists or (in_r and len(in_r) > len(evidence.central) / 2):
            yield Inferred("Front end", "r-keras3", in_r[0], "is for R")


def r_packages_of(evidence: Evidence) -> list[Found]:
    """CRAN's packages under the names that conda-forge gives its builds of them."""
    own = {*import_facts().come_with_r, *_FRONT_END_OF, "reticulate"}
    places = dict(reversed(list(_r_packages(evidence))))
    return [
        Found(Dependency(f"r-{name.lower()}", source=FromConda(), origin=str(place)), "uses it")
        for name, place in sorted(places.items())
        if name not in own
    ]


def r_packages_left(found: list[Found]) -> str:
    names = [each.dependency.name.removeprefix("r-") for each in found]
    shown = listing(names if len(names) < 7 else [*names[:5], f"{len(names) - 5} more"])
    return (
        f"R also needs {shown}. Install them in your R, or add --with-r to have R and them locked."
    )


def _r_packages(evidence: Evidence) -> Iterator[tuple[str, Place]]:
    """A declared list stands for the scripts, which also attach the project's own package."""
    declared = [each for source in evidence.survey.descriptions for each in source.r_packages]
    yield from declared
    for file in evidence.central:
        used = file.source.r_packages
        yield from (each for each in used if not declared or each[0] in _FRONT_END_OF)
