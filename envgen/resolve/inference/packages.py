"""From imports to packages, on good evidence only."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from packaging.utils import canonicalize_name

from envgen.catalog import names
from envgen.catalog.imports import import_facts
from envgen.catalog.packages import package_facts, pip_name
from envgen.catalog.platforms import Platform
from envgen.index.releases import PackageIndex
from envgen.project.adopt import is_chosen_by_envgen
from envgen.project.inference.facts import Mention
from envgen.project.inference.survey import CodeFile
from envgen.resolve.inference.ballot import DECISIVE_SHARE
from envgen.resolve.inference.evidence import STACK_MODULES, Evidence
from envgen.resolve.inference.namesakes import proof_for
from envgen.target.dependency import CONDA_PREFIX, Dependency, parse_dependency

# Called only when there is something to look up.
OpenIndex = Callable[[], PackageIndex]
# Past this many, the imports are those of a collection of projects, and are only listed.
_MOST_LOOKED_UP = 40
_IN_A_NAME = ("{}", "python{}", "{}python", "py{}")


@dataclass(frozen=True)
class Found:
    dependency: Dependency
    # Completes "model.py:12 ...". The place is the dependency's origin.
    why: str


@dataclass
class Imported:
    # The top module, or its first two parts where those tell the package.
    module: str
    where: str
    files: dict[str, CodeFile] = field(default_factory=dict)


@dataclass(frozen=True)
class Packages:
    found: tuple[Found, ...]
    unknown: tuple[Imported, ...]


def imported_by(files: Sequence[CodeFile]) -> list[Imported]:
    found: dict[str, Imported] = {}
    for file in files:
        for imported, place in file.imports:
            parts = [*imported.module.split("."), *imported.names[:1]]
            two = ".".join(parts[:2])
            is_shared = two in import_facts().packages or parts[0] == "google"
            module = two if is_shared else parts[0]
            found.setdefault(module, Imported(module, str(place))).files[file.path] = file
    return [each for each in found.values() if each.module not in STACK_MODULES]


def may_provide(package: str, module: str) -> bool:
    """Whether a package that the project itself names is the one for this import."""
    facts = import_facts()
    if known := facts.package_of(module):
        return package in facts.alike(known)
    plain = canonicalize_name(module).replace("-", "")
    spellings = {each.format(plain) for each in _IN_A_NAME}
    return package.replace("-", "") in spellings


def _comes_anyway(dependency: Dependency) -> bool:
    """Whether the stack, Python or the installer brings it, so that it has no place under add."""
    facts = package_facts()
    tools = ("uv", "virtualenv", *facts.follow_python, *facts.conda_only)
    return dependency.name in tools or is_chosen_by_envgen(dependency)


class Finder:
    def __init__(
        self,
        evidence: Evidence,
        files: Sequence[CodeFile],
        listed: Sequence[Dependency],
        platform: Platform,
        *,
        keeps_versions: bool,
    ) -> None:
        """`listed` is what the project and the user ask for already. Versions that a README
        gives are taken with `keeps_versions`."""
        self._evidence, self._files, self._keeps_versions = evidence, files, keeps_versions
        self._have = {pip_name(each.name) if each.in_conda else each.name for each in listed}
        self._platform = platform
        self._found: list[Found] = []
        # Any kept file's own commands show what its imports mean.
        of_files = [each for file in files for each in file.source.mentions]
        self._mentions = list(dict.fromkeys([*evidence.mentions, *of_files]))

    def find(self, open_index: OpenIndex | None, *, for_stray_files: bool) -> Packages:
        """Without an index, only the project's own words and the table of names count.

        What a declared list leaves out, and only a stray file imports, is often hard to install.
        """
        imports = imported_by(self._files)
        unknown = [each for each in imports if not self._is_settled(each)]
        for mention in self._evidence.mentions:
            if mention.kind == "installs" and mention.dependency:
                self._take_installed(mention.dependency)
        self._take_unimported()
        needed = (each for each in unknown if for_stray_files or not self._is_stray(each))
        doubtful = [each for each in needed if self._may_be_public(each.module)][:_MOST_LOOKED_UP]
        if doubtful and open_index:
            index = open_index()
            index.prefetch(canonicalize_name(each.module) for each in doubtful)
            shown = [each for each in doubtful if self._is_shown(each, index)]
            unknown = [each for each in unknown if each not in shown]
        return Packages(tuple(self._found), tuple(unknown))

    def _take(self, dependency: Dependency, why: str) -> None:
        if dependency.name not in self._have:
            self._have.add(dependency.name)
            self._found.append(Found(dependency, why))

    def _is_settled(self, imported: Imported) -> bool:
        facts, module = import_facts(), imported.module
        if any(may_provide(name, module) for name in self._have):
            return True
        known = facts.package_of(module)
        if known in facts.frameworks and self._is_stray(imported):
            return False
        named = [each for each in self._mentions if may_provide(each.subject, module)]
        command = next((each for each in named if each.dependency), None)
        if command and command.dependency and not _comes_anyway(command.dependency):
            keeps = command.kind == "installs" or self._keeps_versions
            stated = command.dependency.specifier or self._stated_version(named)
            specifier = stated if keeps and not command.dependency.is_direct else ""
            self._take(replace(command.dependency, specifier=specifier), "installs it")
        elif known:
            self._take_known(known, imported, named)
        return bool(known or command)

    def _take_known(self, package: str, imported: Imported, named: list[Mention]) -> None:
        if version := self._stated_version(named):
            stating = next(each for each in named if each.value == version)
            self._take(Dependency(package, version, origin=stating.where), "gives that version")
        else:
            self._take(Dependency(package, origin=imported.where), f"imports {imported.module}")

    def _stated_version(self, named: list[Mention]) -> str:
        stated = (each.value for each in named if each.kind == "states" and each.value)
        return next(stated, "") if self._keeps_versions else ""

    def _take_installed(self, dependency: Dependency) -> None:
        """One from git or an address is taken only for an import, since it may be slow or gone."""
        is_ours = dependency.name.replace("-", "_") in self._evidence.survey.own_names
        twins = import_facts().alike(dependency.name)
        if not (_comes_anyway(dependency) or dependency.is_direct or is_ours or twins & self._have):
            self._take(dependency, "installs it")

    def _take_unimported(self) -> None:
        """What a call needs and nothing imports, as plot_model needs pydot and Graphviz."""
        kept = {file.path for file in self._files}
        for use, sites in self._evidence.uses.items():
            where = next((site.where for site in sites if site.file in kept), None)
            pip, conda = names.needs(use)
            for text in (*pip, *(CONDA_PREFIX + each for each in conda)) if where else ():
                dependency = parse_dependency(text, where or "")
                # pip's package of that name, if any, is not the program.
                if not dependency.in_conda:
                    self._take(dependency, f"uses {names.label(use)}")
                elif all(each.dependency != dependency for each in self._found):
                    self._found.append(Found(dependency, f"uses {names.label(use)}"))

    def _is_stray(self, imported: Imported) -> bool:
        standings = [file.standing for file in imported.files.values()]
        share = sum(s.weight for s in standings) / sum(f.standing.weight for f in self._files)
        return share < DECISIVE_SHARE and not any(each.is_main for each in standings)

    def _may_be_public(self, module: str) -> bool:
        is_elsewhere = any(
            each.kind == "elsewhere" and may_provide(each.subject, module)
            for each in self._mentions
        )
        facts = import_facts()
        is_plain = module.isascii() and module.isidentifier() and module.strip("_") == module
        return is_plain and not (
            is_elsewhere or facts.is_generic(module) or facts.package_of(module)
        )

    def _is_shown(self, imported: Imported, index: PackageIndex) -> bool:
        module, files = imported.module, imported.files.values()
        day = self._evidence.day.day if self._evidence.day else min(map(_saved_on, files))
        proof = proof_for(module, set(_used_from(module, files)), day, index, self._platform)
        if not proof or (
            proof.requires & {*import_facts().frameworks} and self._is_stray(imported)
        ):
            return False
        name = canonicalize_name(module)
        version = self._stated_version([each for each in self._mentions if each.subject == name])
        why = f"imports it; {proof.version} is older than the code, and has the names used"
        self._take(Dependency(name, version, origin=imported.where), why)
        return True


def _used_from(module: str, files: Iterable[CodeFile]) -> Iterator[str]:
    for file in files:
        yield from (u.name for u, _ in file.uses if u.top == module and not u.candidates)


def _saved_on(file: CodeFile) -> str:
    return datetime.fromtimestamp((file.root / file.path).stat().st_mtime, UTC).date().isoformat()
