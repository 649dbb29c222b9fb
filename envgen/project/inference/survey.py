"""Read all that one `--from` path leads to."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from envgen.base.textfile import read_text
from envgen.catalog.imports import import_facts
from envgen.errors import InputError
from envgen.project.inference import rcode, walking
from envgen.project.inference.dockerfiles import read_dockerfile
from envgen.project.inference.facts import Place, Source
from envgen.project.inference.history import repository_of
from envgen.project.inference.modules import OwnModules
from envgen.project.inference.notebooks import read_notebook
from envgen.project.inference.readmes import read_readme
from envgen.project.inference.scripts import read_script
from envgen.project.inference.weighing import Standing, standings
from envgen.project.models import SavedModel, is_model, read_model
from envgen.pycode.facts import Import, Use

MAX_TOTAL_BYTES = 2 * 2**30
_MOST_MODELS = 10
_READERS: tuple[tuple[Callable[[str], bool], Callable[[Path, str], Source]], ...] = (
    (lambda name: name.lower().endswith(".py"), read_script),
    (lambda name: name.lower().endswith(".ipynb"), read_notebook),
    (lambda name: name.lower().endswith(".r"), rcode.read_r_script),
    (lambda name: name.lower().endswith((".rmd", ".qmd")), rcode.read_r_markdown),
    (lambda name: name == "DESCRIPTION", rcode.read_description),
    (lambda name: name == "renv.lock", rcode.read_renv_lock),
    (walking.is_dockerfile, read_dockerfile),
    (walking.is_readme, read_readme),
)


@dataclass(frozen=True, eq=False)
class CodeFile:
    source: Source
    root: Path
    standing: Standing
    # What it needs from outside the project and the standard library.
    imports: tuple[tuple[Import, Place], ...]
    uses: tuple[tuple[Use, Place], ...]
    # Its first line that only Python 2 runs.
    python_2: Place | None

    @property
    def path(self) -> str:
        return self.source.path


@dataclass(frozen=True, eq=False)
class FoundModel:
    model: SavedModel
    name: str
    # Whether the user gave it, or the code loads it by name. Any other may be a leftover.
    is_needed: bool


@dataclass(frozen=True)
class Survey:
    code: tuple[CodeFile, ...] = ()
    # READMEs, Dockerfiles and R's lists of packages.
    descriptions: tuple[Source, ...] = ()
    models: tuple[FoundModel, ...] = ()
    own_names: frozenset[str] = frozenset()
    # Why each file that could not be read was passed over.
    unread: Mapping[str, str] = field(default_factory=dict)

    def __add__(self, other: Survey) -> Survey:
        return Survey(
            self.code + other.code,
            self.descriptions + other.descriptions,
            self.models + other.models,
            self.own_names | other.own_names,
            {**self.unread, **other.unread},
        )


def inferable(path: Path) -> bool:
    """Whether this is code, a model or prose, as against a list of packages or a folder."""
    is_read = path.name != "setup.py" and any(applies(path.name) for applies, _ in _READERS)
    return is_model(path) or (is_read and not os.path.isdir(path))  # noqa: PTH112


def project_of(path: Path) -> Path | None:
    """The folder whose lists go with a script or a notebook: its repository's top, or its own."""
    if not walking.is_code(path.name) and not walking.is_dockerfile(path.name):
        return None
    folder = Path(os.path.abspath(path)).parent  # noqa: PTH100 (A link stays in its project.)
    return repository_of(folder) or _above_packages(folder)


def survey(path: Path) -> Survey:
    if is_model(path):
        return Survey(models=(FoundModel(read_model(path), path.name, is_needed=True),))
    if not inferable(path):
        return _of_folder(path)
    if walking.is_code(path.name):
        return _of_script(path)
    return Survey(descriptions=(_read(path.parent, path.name),))


def _of_folder(root: Path) -> Survey:
    listing, unread = walking.walk(root), dict[str, str]()
    if sum((root / name).stat().st_size for name in listing.code) > MAX_TOTAL_BYTES:
        raise InputError(
            f"{root} holds more than the limit of {MAX_TOTAL_BYTES // 2**30} GB of code",
            hint=walking.NARROW_HINT,
        )
    names = [name for name in listing.code if not _is_generated(root, name)]
    sources = list(_readable(root, names, unread))
    # A README in a subfolder is about that folder, which is often data or another's code.
    described = [
        n for n in listing.descriptions if "/" not in n or walking.is_dockerfile(Path(n).name)
    ]
    descriptions = tuple(_readable(root, described, unread))
    own_names = frozenset(listing.names).union(*(source.writes for source in sources))
    modules = OwnModules(set(listing.code).__contains__, listing.code, own_names)
    imports = {source.path: _own_imports(source, modules) for source in sources}
    weights = standings(sources, imports, _run_in_readme(root, descriptions))
    code = tuple(_code_file(source, root, weights[source.path], modules) for source in sources)
    return Survey(code, descriptions, _models(root, listing.models, code), own_names, unread)


def _of_script(path: Path) -> Survey:
    """The script or notebook, and the project's files that it imports."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (A link stays in the project that has it.)
    root = project_of(path) or path.parent
    first = _read(root, path.relative_to(root).as_posix())
    listing, unread = walking.Listing(), dict[str, str]()
    # Outside a repository, the script's neighbours may be anything, such as all of Downloads.
    if repository_of(root):
        with contextlib.suppress(InputError):
            listing = walking.walk(root)
    own_names = frozenset(listing.names | first.writes)
    modules = OwnModules(lambda name: os.path.isfile(root / name), listing.code, own_names)  # noqa: PTH113
    sources, seen = [first], {first.path}
    for source in sources:
        new = sorted(_own_imports(source, modules) - seen)
        seen.update(new)
        sources += _readable(root, new, unread)
    code = tuple(_code_file(source, root, Standing(1, is_main=True), modules) for source in sources)
    descriptions = tuple(_readable(root, [n for n in listing.descriptions if "/" not in n], unread))
    models = tuple(each for each in _models(root, listing.models, code) if each.is_needed)
    return Survey(code, descriptions, models, own_names, unread)


def _above_packages(folder: Path) -> Path:
    return next(f for f in (folder, *folder.parents) if not (f / "__init__.py").exists())


def _is_generated(root: Path, name: str) -> bool:
    """A bundle may lie in the project's own folder."""
    return name.startswith(("smoke_test.", "install_packages.")) and (root / "envgen.yml").exists()


def _read(root: Path, name: str) -> Source:
    path = root / name
    return next(read for applies, read in _READERS if applies(path.name))(path, name)


def _readable(root: Path, names: Sequence[str], unread: dict[str, str]) -> Iterator[Source]:
    for name in names:
        try:
            yield _read(root, name)
        except InputError as error:
            unread[name] = error.message.replace(str(root / name), "it")


def _own_imports(source: Source, modules: OwnModules) -> set[str]:
    found = (modules.files_of(imported, source.path) for imported, _ in source.imports())
    return {path for paths in found for path in paths} - {source.path}


def _run_in_readme(root: Path, descriptions: Sequence[Source]) -> set[str]:
    """The names of the scripts that a README tells its reader to run."""
    texts = (read_text(root / each.path) for each in descriptions if walking.is_readme(each.path))
    return set(re.findall(r"\bpython[\d.]* +(?:-\w +)*(?:\S*/)?([\w.-]+\.py)\b", "\n".join(texts)))


def _code_file(source: Source, root: Path, standing: Standing, modules: OwnModules) -> CodeFile:
    facts = import_facts()
    outside = [
        (imported, place)
        for imported, place in source.imports()
        if imported.top not in facts.standard and not modules.is_own(imported, source.path)
    ]
    needed = [(imported, place) for imported, place in outside if not imported.optional]
    python_2 = [Place(source.path, c.python2_line, n) for n, c in source.python if c.python2_line]
    python_2 += [p for i, p in needed if i.top in facts.only_in_python_2 and i.at_once]
    own = {i.top for i, _ in source.imports() if not i.level} - {i.top for i, _ in outside}
    return CodeFile(
        source,
        root,
        standing,
        tuple(pair for pair in needed if pair[0].top not in facts.only_in_python_2),
        tuple((use, place) for use, place in source.uses() if use.top not in own),
        next(iter(python_2), None),
    )


def _models(root: Path, names: list[str], code: Sequence[CodeFile]) -> tuple[FoundModel, ...]:
    loaded = frozenset().union(*(f.source.refers_to for f in code if not f.standing.is_side))
    found = []
    for name in sorted(names, key=lambda name: Path(name).name not in loaded)[:_MOST_MODELS]:
        # Many an .h5 file holds data, or is only Git LFS's pointer to a model.
        with contextlib.suppress(InputError):
            is_needed = Path(name).name in loaded or not code
            found.append(FoundModel(read_model(root / name), name, is_needed))
    return tuple(found)
