"""Fill in, from a project's code and prose, what its lists and the user leave open."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from envgen.base.versions import numbers
from envgen.base.wording import listing
from envgen.catalog import names
from envgen.catalog.imports import import_facts
from envgen.catalog.stacks import TENSORFLOW
from envgen.errors import InputError
from envgen.project.adoption import Adoption, Inferred
from envgen.project.inference.survey import CodeFile, Survey, inferable, survey
from envgen.project.inference.walking import is_code
from envgen.resolve.inference import aims, frontends, leftout, libraries, narrowing
from envgen.resolve.inference.evidence import Evidence
from envgen.resolve.inference.packages import Finder, Found, Imported, OpenIndex
from envgen.resolve.inference.stack import Chosen
from envgen.resolve.inference.toonew import choose_for_the_card
from envgen.resolve.inference.versions import with_date, with_library_limits, with_python
from envgen.resolve.targetlayers import TargetLayers
from envgen.target.dependency import Dependency


def infer(
    adoption: Adoption, paths: Sequence[Path], layers: TargetLayers, index: OpenIndex | None
) -> Adoption:
    """Without an index, as for `plan`, no unfamiliar import is looked up."""
    ours = [path for path in paths if inferable(path) or path.is_dir()]
    evidence = Evidence(sum(map(survey, ours), Survey()))
    if not _says_anything(evidence) and not any(aims.of_cuda_pins(adoption)):
        if adoption.facts or not ours:
            return adoption
        raise _nothing_found(ours, evidence.survey)
    if not adoption.files and not layers.spec(adoption.keys).python:
        leftout.require_python_3(evidence)
    is_whole_system = narrowing.is_of_a_whole_system(adoption, evidence)
    if is_whole_system:
        adoption = narrowing.without_the_computers(adoption, evidence)
    elif all(is_code(path.name) and inferable(path) for path in paths):
        adoption = narrowing.for_a_script(adoption, evidence)
    adoption = _with_ends(evidence, adoption, layers)
    windows = list(libraries.windows(evidence))
    day = libraries.within_windows(evidence.day, windows)
    chosen = Chosen(adoption)
    if layers.spec(adoption.keys).backend == TENSORFLOW:
        chosen = choose_for_the_card(evidence, adoption, layers, day)
    adoption = with_python(chosen, evidence, layers)
    if is_whole_system and not chosen.is_as_written:
        adoption = narrowing.without_versions(adoption)
    faults = [*leftout.python_2_faults(evidence), *chosen.faults]
    faults += [fault for window in windows for fault in window.faults]
    skipped = leftout.left_out(evidence, faults)
    files = [file for file in _in_order(evidence, adoption) if file.path not in skipped]
    adoption = _with_packages(evidence, files, adoption, layers, chosen, index)
    adoption = with_library_limits(adoption, windows, chosen, evidence, layers)
    adoption = with_date(adoption, chosen, evidence, day, layers)
    unread = [f"Passed over {name}: {why}." for name, why in evidence.survey.unread.items()]
    return replace(
        adoption.inferring([*_how_to_load(evidence, chosen), *leftout.told(skipped)]),
        uses=leftout.used_names(files),
        unserved=len(chosen.faults),
        warnings=(*adoption.warnings, *leftout.warnings(faults, skipped), *unread[:5]),
    )


def _says_anything(evidence: Evidence) -> bool:
    found = evidence.survey
    stated = any(each.kind != "states" or each.subject == TENSORFLOW for each in evidence.mentions)
    return bool(
        found.code or found.models or stated or any(d.r_packages for d in found.descriptions)
    )


def _nothing_found(paths: Sequence[Path], found: Survey) -> InputError:
    return InputError(
        f"found no list of packages, code or saved model in {listing(map(str, paths))}",
        details=[f"{name}: {why}." for name, why in list(found.unread.items())[:5]],
        hint="give the project's folder, or name its script, notebook or requirements file",
    )


def _in_order(evidence: Evidence, adoption: Adoption) -> list[CodeFile]:
    """The files whose imports count. A declared list leaves out tests' and examples' on purpose."""
    if adoption.files:
        return evidence.central
    side = (file for file in evidence.survey.code if file.standing.is_side)
    # Building the package or its manual is not running it.
    run = [f for f in side if f.path != "setup.py" and not f.path.endswith("/conf.py")]
    return [*evidence.central, *run]


def _with_ends(evidence: Evidence, adoption: Adoption, layers: TargetLayers) -> Adoption:
    """The back end and the front ends."""
    declared = layers.spec(adoption.keys).declared
    backend = frontends.backend_of(evidence)
    needs_tensorflow = declared.tensorflow or numbers(declared.keras or "3") < (3,)
    if backend and not declared.backend and not needs_tensorflow:
        adoption = adoption.with_keys(backend=backend.value).inferring([backend])
    found = list(frontends.front_ends_of(evidence))
    if not found or declared.front_ends:
        return adoption
    keys = replace(adoption.keys, front_ends=[each.value for each in found])
    return replace(adoption, keys=keys).inferring(found)


def _with_packages(
    evidence: Evidence,
    files: Sequence[CodeFile],
    adoption: Adoption,
    layers: TargetLayers,
    chosen: Chosen,
    index: OpenIndex | None,
) -> Adoption:
    spec = layers.spec(adoption.target)
    listed = [*spec.dependencies, Dependency(spec.backend)]
    finder = Finder(evidence, files, listed, spec.runs_on, keeps_versions=chosen.is_as_written)
    packages = finder.find(index, for_stray_files=not adoption.files)
    found, warnings = list(packages.found), list(_of_unknown(packages.unknown, index))
    if spec.backend == TENSORFLOW:
        brought = import_facts().come_with_tensorflow
        found = [f for f in found if f.dependency.specifier or f.dependency.name not in brought]
    else:
        found += _tensorflow_beside(files)
    in_r = frontends.r_packages_of(evidence)
    if spec.with_r:
        found += in_r
    elif in_r and any(name.startswith("r-") for name in spec.front_ends):
        warnings.append(frontends.r_packages_left(in_r))
    found = [each for each in found if each.dependency not in spec.dependencies]
    return replace(
        adoption.inferring(
            Inferred("Package", str(f.dependency), f.dependency.origin, f.why) for f in found
        ),
        dependencies=(*adoption.dependencies, *(each.dependency for each in found)),
        unknown_imports=tuple(sorted(each.module for each in packages.unknown)),
        warnings=(*adoption.warnings, *warnings),
    )


def _tensorflow_beside(files: Sequence[CodeFile]) -> list[Found]:
    """On any back end, Keras code takes its input pipelines from tf.data."""
    places = (at for file in files for each, at in file.imports if each.top == TENSORFLOW)
    place = next(places, None)
    return [Found(Dependency(TENSORFLOW, origin=str(place)), "imports it")] if place else []


def _of_unknown(unknown: Sequence[Imported], index: OpenIndex | None) -> Iterator[str]:
    if unknown:
        shown = leftout.some([f"{each.module} ({each.where})" for each in unknown])
        advice = "If the code needs one, name its package with --add."
        if index:
            yield f"No package was taken for the import of {shown}. {advice}"
        else:
            yield f"No package is known offline for {shown}. `envgen make` looks further."


def _how_to_load(evidence: Evidence, chosen: Chosen) -> Iterator[Inferred]:
    for found in evidence.survey.models if not evidence.survey.code else ():
        versions = chosen.candidate.versions if chosen.candidate else names.Versions()
        why = f"was saved by {found.model.saved_by}"
        yield Inferred("Load with", found.model.load_call(versions), found.name, why)
