"""Cut a declared list down to what the code imports, where the list is for more than that."""

from __future__ import annotations

from dataclasses import replace

from envgen.catalog.imports import import_facts
from envgen.catalog.packages import pip_name
from envgen.project.adoption import Adoption, Note
from envgen.project.facts import Needs
from envgen.project.frameworks import KERASES
from envgen.resolve.inference.evidence import Evidence
from envgen.resolve.inference.packages import imported_by, may_provide
from envgen.target.dependency import Dependency, FromIndex

_FEWEST_SIGNS = 2


def is_of_a_whole_system(adoption: Adoption, evidence: Evidence) -> bool:
    listed = {fact.dependency.name for fact in adoption.facts if isinstance(fact, Needs)}
    listed.update(each.name for each in adoption.dependencies)
    signs = listed.intersection(import_facts().of_a_whole_system)
    return len(signs) >= _FEWEST_SIGNS and bool(evidence.survey.code)


def without_the_computers(adoption: Adoption, evidence: Evidence) -> Adoption:
    kept, rest = _split(adoption, evidence)
    outcome = "left out; the list is of a whole computer, and the code does not import it"
    return replace(adoption, dependencies=kept).noting(
        Note(e.origin, str(e), outcome) for e in rest
    )


def for_a_script(adoption: Adoption, evidence: Evidence) -> Adoption:
    """The project's other pins still hold for whatever the script's packages bring along."""
    kept, rest = _split(adoption, evidence)
    pins = (each for each in rest if each.specifier and each.source == FromIndex())
    outcome = "left out; the script does not import it"
    narrowed = replace(adoption, dependencies=kept, limits=(*adoption.limits, *pins))
    return narrowed.noting(Note(each.origin, str(each), outcome) for each in rest)


def _split(
    adoption: Adoption, evidence: Evidence
) -> tuple[tuple[Dependency, ...], tuple[Dependency, ...]]:
    imported = [each.module for each in imported_by(evidence.survey.code)]
    listed = [pip_name(each.name) for each in adoption.dependencies]
    # An import that matches no listed name comes from one of the unfamiliar packages.
    is_in_doubt = any(
        not import_facts().package_of(module) and not any(may_provide(n, module) for n in listed)
        for module in imported
    ) and not is_of_a_whole_system(adoption, evidence)
    familiar = set(import_facts().packages.values())

    def is_needed(each: Dependency) -> bool:
        name = pip_name(each.name)
        if name in KERASES or (is_in_doubt and name not in familiar):
            return True
        return any(may_provide(name, module) for module in imported)

    kept = tuple(filter(is_needed, adoption.dependencies))
    return kept, tuple(each for each in adoption.dependencies if each not in kept)


def without_versions(adoption: Adoption) -> Adoption:
    """They were that computer's, and say nothing once TensorFlow is another."""
    for each in adoption.dependencies:
        if each.specifier:
            why = "its version went with the TensorFlow that was listed"
            adoption = adoption.changing(each, replace(each, specifier=""), why)
    return adoption
