"""Decide where each of a project's packages comes from, and leave out those that none has."""

from __future__ import annotations

import re
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from envgen.base.versions import minor
from envgen.catalog.packages import package_facts
from envgen.index.releases import Project
from envgen.project import ranges
from envgen.project.adoption import Adoption, Note, Relaxed, Wanted
from envgen.solve.session import Solvers
from envgen.target import values
from envgen.target.dependency import parse_dependency
from envgen.target.osnames import LABELS
from envgen.target.spec import Spec

_NAMED_FOR = {
    "windows": re.compile(r"^(py)?win|win32|windows"),
    "macos": re.compile(r"^pyobjc|macos"),
}


def sourced(adoption: Adoption, spec: Spec, solvers: Solvers) -> Adoption:
    """conda's Python packages come from pip, so that one solver sees them all with TensorFlow's."""
    in_conda = [each.name for each in adoption.wanted if each.in_conda]
    uses_python = solvers.python_packages(in_conda, spec.runs_on) if in_conda else {}
    likely = (w for w in adoption.wanted if _is_python(w, uses_python) is not False)
    solvers.projects.prefetch(each.pip_name for each in likely)
    sorter = _Sorter(adoption, spec, solvers, uses_python)
    kept = [placed for each in adoption.wanted if (placed := sorter.place(each))]
    redone = {note.where for note in sorter.notes}
    notes = (note for note in adoption.notes if note.where not in redone)
    direct = (each for each in adoption.dependencies if each.is_direct)
    return replace(
        adoption,
        dependencies=(*(parse_dependency(each.text, each.where) for each in kept), *direct),
        from_pip={w.name: parse_dependency(w.from_pip, w.where) for w in kept if w.from_pip},
        prebuilt=frozenset(each.name for each in kept if each.build),
        notes=tuple(notes),
    ).noting(sorter.notes, sorter.relaxed)


def _is_python(wanted: Wanted, uses_python: dict[str, bool]) -> bool | None:
    """None when conda-forge does not have it."""
    if not wanted.in_conda or wanted.name in package_facts().pip_names:
        return True
    return uses_python.get(wanted.name)


class _Sorter:
    def __init__(
        self, adoption: Adoption, spec: Spec, solvers: Solvers, uses_python: dict[str, bool]
    ) -> None:
        self._is_dump, self._spec, self._solvers = adoption.is_dump, spec, solvers
        self._uses_python = uses_python
        self.notes: list[Note] = []
        self.relaxed: list[Relaxed] = []

    def place(self, wanted: Wanted) -> Wanted | None:
        name = wanted.pip_name
        if name in package_facts().conda_only:
            return self._noted(wanted, "left out; it belongs to conda itself")
        if wanted.in_conda:
            return self._from_conda(wanted)
        if not values.may_apply(Requirement(wanted.text), self._spec.runs_on, self._spec.python):
            return wanted
        project = self._solvers.projects.get(name)
        if project and not project.releases:
            return self._dropped(wanted, "no package index has it")
        return self._for_this_system(wanted, project)

    def _from_conda(self, wanted: Wanted) -> Wanted | None:
        is_python, name = _is_python(wanted, self._uses_python), wanted.pip_name
        on_channel = wanted.name in self._uses_python
        native = "left out; it is a library or program of conda's: add conda:NAME if you call it"
        if is_python is False:
            return self._noted(wanted, native) if self._is_dump else wanted
        project = self._solvers.projects.get(name)
        specifier = ranges.from_conda(wanted.text[len(values.CONDA_PREFIX + wanted.name) :])
        if project is None:
            return wanted
        releases = project.matching(specifier) if specifier is not None else []
        if not releases and self._is_dump and (is_python is None or not project.releases):
            return self._noted(wanted, native)
        series = SpecifierSet(f"=={minor(ranges.exact(str(specifier)) or '0')}.*")
        if not releases and self._is_dump and not project.matching(series):
            return self._dropped(
                wanted, "pip has no such release, and conda's may be another package"
            )
        has_wheel = any(r.wheels(self._spec.runs_on, self._spec.python) for r in releases)
        if (on_channel or wanted.build) and not has_wheel and not self._is_dump:
            return replace(wanted, from_pip=f"{name}{specifier}" if releases else None)
        if not releases and is_python is None:
            return self._dropped(wanted, "neither conda-forge nor a package index has it")
        # To conda, =1.5.3 is also 1.5.3.1; to people, it is that one release.
        version = ranges.exact(str(specifier)) or ""
        if len(releases) == 1 or (
            version.count(".") > 1 and project.matching(SpecifierSet(f"=={version}"))
        ):
            specifier = (
                SpecifierSet(f"=={releases[0].version if len(releases) == 1 else version}")
                if version
                else specifier
            )
        placed = self._for_this_system(
            replace(wanted, text=f"{name}{specifier or ''}", build=wanted.build or "any"), project
        )
        if placed:
            self._noted(wanted, "taken from pip")
        return placed

    def _for_this_system(self, wanted: Wanted, project: Project | None) -> Wanted | None:
        system, name = self._spec.runs_on.os, wanted.name
        is_for_another = any(
            name in names for other, names in package_facts().only_on.items() if other != system
        )
        files = [file for release in project.releases for file in release.files] if project else []
        wheels = [file for file in files if file.is_wheel]
        if wheels and not any(file.runs_on(self._spec.runs_on) for file in wheels):
            # On Linux and macOS, people do build from source what has wheels only for Windows.
            is_named = any(
                like.search(name) for other, like in _NAMED_FOR.items() if other != system
            )
            is_for_another |= system == "windows" or is_named or wheels == files
        if is_for_another:
            return self._dropped(wanted, f"it has no build for {LABELS[system]}")
        return wanted

    def _noted(self, wanted: Wanted, outcome: str) -> Wanted | None:
        self.notes.append(
            Note(wanted.where, wanted.text.removeprefix(values.CONDA_PREFIX), outcome)
        )
        return None

    def _dropped(self, wanted: Wanted, why: str) -> Wanted | None:
        self.relaxed.append(Relaxed(wanted.name, wanted.text, None, why))
        return None
