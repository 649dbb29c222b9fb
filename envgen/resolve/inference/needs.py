"""What a project's code, its imports and its saved models ask of TensorFlow and Keras."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from packaging.specifiers import SpecifierSet

from envgen.base.wording import listing
from envgen.catalog import names
from envgen.catalog.companions import companions
from envgen.catalog.imports import import_facts
from envgen.project.inference.weighing import Standing
from envgen.project.models import SavedModel
from envgen.pycode.facts import Use
from envgen.resolve.inference.ballot import Need, Site
from envgen.resolve.inference.candidates import Candidate
from envgen.resolve.inference.evidence import Evidence


def stack_needs(evidence: Evidence) -> list[Need[Candidate]]:
    of_names = [
        Need(f"uses {names.label(use)}", partial(_to_a_use, use), sites)
        for use, sites in evidence.uses_of(("tensorflow", "keras", "tf-keras"))
    ]
    of_models = [
        Need(
            f"was saved by {found.model.saved_by}",
            partial(_to_a_model, found.model),
            [Site(found.name, found.name, Standing(1, is_main=True))],
        )
        for found in evidence.survey.models
        if found.is_needed
    ]
    return [*of_names, *_of_companions(evidence), *of_models]


def _of_companions(evidence: Evidence) -> Iterator[Need[Candidate]]:
    sites: dict[str, dict[str, Site]] = {}
    for file in evidence.survey.code:
        for imported, place in file.imports:
            if (package := import_facts().package_of(imported.module)) in companions():
                site = Site(file.path, str(place), file.standing, imported.at_once)
                sites.setdefault(package, {}).setdefault(file.path, site)
    for package, of_files in sites.items():
        yield Need(f"imports {package}", partial(_to_a_companion, package), [*of_files.values()])


def _to_a_use(use: Use, candidate: Candidate) -> str | None:
    return names.objection(use, candidate.versions)


def _to_a_companion(package: str, candidate: Candidate) -> str | None:
    row = companions()[package]
    return None if candidate.minor in SpecifierSet(row.tensorflow) else f"{package} {row.why}"


def _to_a_model(model: SavedModel, candidate: Candidate) -> str | None:
    pythons = [candidate.spec.python] if candidate.spec.python else candidate.choice.stack.pythons
    if model.pythons and not set(model.pythons) & set(pythons):
        return f"its Lambda layer runs only on Python {listing(model.pythons, 'or')}"
    return model.objection(candidate.versions)
