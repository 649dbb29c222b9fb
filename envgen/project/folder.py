"""Which of a folder's files list its packages, and what each list is for."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from envgen.base.textfile import read_text
from envgen.catalog.platforms import Platform
from envgen.errors import InputError
from envgen.project.facts import OptionalList
from envgen.project.file import is_file
from envgen.project.readers.environment import is_environment

# Where two files disagree, the one that comes first here is followed.
_LISTS = (
    r"(?!envgen\.|\.|.*conda-lock)[^/]*\.ya?ml",
    r"[^/]*requirements?[^/]*\.(txt|in)|requirements/[^/]*\.(txt|in)",
    r"pixi\.toml",
    r"pyproject\.toml",
    r"pipfile",
    r"setup\.cfg",
    r"setup\.py",
)
# Each list's locks. Of several, the first is read.
_LOCKS = {
    r"pyproject\.toml": ("uv.lock", "poetry.lock", "pdm.lock", "pixi.lock", "pylock.toml"),
    r"pipfile": ("Pipfile.lock",),
    r"pixi\.toml": ("pixi.lock",),
    r".*\.ya?ml": ("conda-lock.yml",),
    r".*\.(txt|in|cfg|py)": ("pylock.toml",),
}
_PLAIN = {"requirements", "requirement", "environment", "env", "conda", "pip", "base", "main"}
_OPTIONAL = re.compile(
    r"dev|devel|develop|development|tests?|testing|docs?|documentation|rtd|readthedocs|sphinx"
    r"|lint|linting|style|format|typing|mypy|ci|build|release|optional|extras?|examples?"
    r"|benchmarks?|old|legacy|backup|min|minimum|constraints?"
)
_MACHINES = {
    "gpu": "gpu|cuda\\d*|cu\\d+|nvidia",
    "cpu": "cpu|nogpu",
    "linux": "linux|ubuntu",
    "windows": "win|win32|win64|windows",
    "macos": "mac|macos|osx|darwin|apple|silicon|metal|m[1-4]",
    "other": "rocm|amd|tpu|directml|jetson|rpi",
}


@dataclass(frozen=True)
class Listing:
    path: Path
    # For a list that is not taken unless asked for.
    only_with: OptionalList | None = None


def listings(folder: Path, platform: Platform, *, on_gpu: bool) -> list[Listing]:
    """A list for this very machine comes first, and those that are not taken come last."""
    paths = _lists_in(folder)
    ours = {platform.os, "gpu" if on_gpu and platform.os != "macos" else "cpu"}
    regular = [path for path in paths if not any(map(_OPTIONAL.fullmatch, _words(path)))]
    # With no list for this machine, another machine's is the project's only word.
    own_lists = [p for p in regular if p.suffix.lower() in (".txt", ".in", ".yml", ".yaml")]
    taken = [path for path in regular if _machines(path) <= ours]
    if not any(path in taken for path in own_lists):
        taken = [*own_lists[:1], *taken]
    taken.sort(key=lambda path: (not _machines(path), path in own_lists and bool(_words(path))))
    return [
        *map(Listing, taken),
        *(Listing(p, OptionalList("group", "-".join(_words(p)))) for p in paths if p not in taken),
    ]


def lock_beside(path: Path) -> Path | None:
    like = next((like for like in _LOCKS if re.fullmatch(like, path.name.lower())), "")
    return next(filter(is_file, map(path.with_name, _LOCKS.get(like, ()))), None)


def lone_lock(folder: Path) -> Path | None:
    return next(filter(is_file, (folder / n for names in _LOCKS.values() for n in names)), None)


def _lists_in(folder: Path) -> list[Path]:
    try:
        paths = sorted([*folder.iterdir(), *folder.glob("requirements/*")])
    except OSError as error:
        raise InputError(
            f"cannot read {folder}: {error.strerror}", hint="check the path"
        ) from error
    named = {path.relative_to(folder).as_posix().lower(): path for path in paths}
    found = (p for like in _LISTS for name, p in named.items() if re.fullmatch(like, name))
    # A Mac leaves "._NAME" beside each file on a shared drive.
    return [p for p in found if not p.name.startswith(".") and is_file(p) and _may_list(p)]


def _may_list(path: Path) -> bool:
    if path.suffix.lower() not in (".yml", ".yaml"):
        return True
    try:
        text = read_text(path)
    except InputError:
        return False
    # Other tools have a dependencies: key too, beside keys of their own.
    keys = set(re.findall(r"(?m)^(\w+):", text.lower()))
    is_named = re.search("env|conda", path.name.lower())
    return is_environment(text) and bool(
        is_named or "channels" in keys or keys <= {"name", "dependencies", "prefix"}
    )


def _words(path: Path) -> list[str]:
    words = re.split(r"[^a-z0-9]+", path.stem.lower())
    return [word for word in words if word and word not in _PLAIN]


def _machines(path: Path) -> set[str]:
    words = _words(path)
    return {key for key, like in _MACHINES.items() if any(re.fullmatch(like, w) for w in words)}
