"""The pip layer as requirements files.

A package with a source of its own is never listed by name beside the public ones, since pip would
then look for it on the public index. Each kind of source gets a list, which is installed after.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from posixpath import normpath
from urllib.parse import quote

from envgen.model.lock import Lock, PipPackage
from envgen.target.dependency import FromGit, FromIndex, FromPath, FromUrl
from envgen.target.spec import Spec


@dataclass(frozen=True)
class ExtraList:
    file: str
    # Where its packages come from, to end the sentence "They come from ...".
    origin: str
    # Each package, after the line that names it to pip.
    lines: Sequence[tuple[str, PipPackage]]
    index_url: str | None = None


def is_listed(package: PipPackage) -> bool:
    """Whether requirements.txt holds it."""
    return package.source == FromIndex()


def extra_lists(lock: Lock, spec: Spec) -> list[ExtraList]:
    """pip wants a hash for every line of a list or for none, so files and folders stand apart."""
    lines = [(_line(package, spec), package) for package in lock.pip]
    lists = [
        ExtraList(
            f"requirements-index-{index.name}.txt",
            f"the index {index.name}",
            [(line, p) for line, p in lines if p.source == FromIndex(index.name)],
            index.url,
        )
        for index in spec.indexes
    ]
    archives = [(line, p) for line, p in lines if p.is_direct and p.files]
    trees = [(line, p) for line, p in lines if not p.files]
    lists.append(ExtraList("requirements-files.txt", "files of their own", archives))
    lists.append(ExtraList("requirements-source.txt", "folders or git", trees))
    return [each for each in lists if each.lines]


def path_from_target(source: FromPath, spec: Spec) -> str:
    """A named target's files are one folder below the bundle."""
    path = normpath(f"../{source.path}" if spec.label else source.path)
    return path if path.split("/")[0] in (".", "..") else f"./{path}"


def _line(package: PipPackage, spec: Spec) -> str:
    match package.source:
        case FromPath() as source:
            path = path_from_target(source, spec)
            # As an address, no character of a folder's name can be taken for pip's own syntax.
            place = path if quote(path) == path else f"file:{quote(path)}"
            return f"-e {place}" if source.editable else place
        case FromGit(url, _, subdirectory):
            if url.startswith("file:///"):
                # pip 23 takes an address with no server in this form only.
                inside = f"&subdirectory={subdirectory}" if subdirectory else ""
                return f"git+{url}@{package.commit}#egg={package.name}{inside}"
            inside = f"#subdirectory={subdirectory}" if subdirectory else ""
            return f"{package.name} @ git+{url}@{package.commit}{inside}"
        case FromUrl():
            return f"{package.name} @ {package.files[0].url}"
    return f"{package.name}=={package.version}"
