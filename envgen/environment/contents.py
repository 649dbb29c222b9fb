"""Which files in a folder are its environment's. All others are the user's, and stay put."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from envgen.base import installed
from envgen.base.folders import any_length, is_link
from envgen.environment.registry import JOURNAL

# The folders and files at the top of a conda environment or a venv, on any system.
_LAYOUT = re.compile(
    r"(?i)bin|sbin|lib|lib64|libexec|libs|library|dlls|scripts|tools|include|share|etc|ssl|man|var"
    r"|conda-meta|compiler_compat|[\w]+-conda[\w-]+|license_python\.txt|.+\.(dll|pdb)|pythonw?\.exe"
)
# What installers, Python and envgen write without recording it.
_UNRECORDED = re.compile(
    r"""(?ix) conda-meta | pyvenv\.cfg | cachedir\.tag | \.lock | \.nonadmin | \.messages\.txt
    | (bin|scripts)/( (de)?activate(\.\w+|_this\.py)? | pydoc\.bat
                    | (pythonw?|pypy|\U0001D70Bthon)[\d.t]*(\.exe)?
                    | \.[\w.-]+-(pre|post)-(un)?link\.\w+ )
    | etc/envgen | share/envgen-hook | var/cache | .*/(__pycache__|[^/]+\.pyc)
    | .*/((loaders|immodules|giomodule|icon-theme)\.cache|gschemas\.compiled)
    | .*/site-packages/( [^/]+\.(dist-info|egg-info|egg-link|egg) | _virtualenv\.\w+
                       | easy-install\.pth | ~[^/]* | \.tmp[^/]* )
    """
)
_IGNORE_HEAD = b"# Written by envgen: an environment belongs to one machine\n"


@dataclass
class Contents:
    """Paths within the folder. A folder that is wholly one side's is listed as one entry."""

    environment: list[str] = field(default_factory=list)
    users: list[str] = field(default_factory=list)


def contents_of(prefix: Path) -> Contents:
    """By the records that conda and pip keep of each package's files."""
    recorded = _recorded(prefix)
    above = {parent for path in recorded for parent in _parents(path)}

    def is_environments(path: str) -> bool:
        # A link that packages were installed through goes as a link. What it leads to stays.
        leads_on = (_key(path) in above or path == "lib64") and is_link(prefix / path)
        return _key(path) in recorded or leads_on or _is_generated(prefix, path)

    return _sort(prefix, is_environments, lambda top: _key(top) in above)


def contents_of_unfinished(prefix: Path, users: Collection[str]) -> Contents:
    """Records are written last, so here all in the usual folders is the environment's, except
    for what was the user's before it was begun."""
    recorded, kept = _recorded(prefix), {*users}
    above, around_kept = {p for path in recorded for p in _parents(path)}, set[str]()
    around_kept.update(parent for path in kept for parent in _parents(path))

    def is_environments(path: str) -> bool:
        top = path.partition("/")[0]
        known = _LAYOUT.fullmatch(top) or _key(top) in above or _key(top) in recorded
        is_kept = path in around_kept or not kept.isdisjoint([path, *_parents(path)])
        return not is_kept and bool(known or _is_generated(prefix, path))

    return _sort(prefix, is_environments, around_kept.__contains__)


def keep_out_of_git(prefix: Path) -> None:
    """An environment may lie inside a project. A .gitignore of the user's own is left alone."""
    file = prefix / ".gitignore"
    if os.path.lexists(file) and not _is_generated(prefix, file.name):
        return
    contents, lines = contents_of(prefix), ["*"]
    if any("/" not in path for path in contents.users):
        # The folder is also a place of work, whose files git must see.
        paths = sorted({*contents.environment, file.name, "etc/envgen"})
        lines = [f"/{JOURNAL}*", *("/" + re.sub(r"[\[*?]", r"\\\g<0>", path) for path in paths)]
    file.write_bytes(_IGNORE_HEAD + os.fsencode("".join(f"{line}\n" for line in lines)))


def _sort(
    prefix: Path, is_environments: Callable[[str], bool], is_shared: Callable[[str], bool]
) -> Contents:
    """No link is followed, and no folder of the user's at the top is looked into."""

    def look(folder: str) -> Contents:
        found = Contents()
        for name in sorted(entry.name for entry in any_length(prefix / folder).iterdir()):
            path = f"{folder}/{name}" if folder else name
            if path.startswith(JOURNAL):
                continue
            file, may_be_shared = (
                prefix / path,
                folder or is_shared(name) or _LAYOUT.fullmatch(name),
            )
            if is_environments(path):
                found.environment.append(path)
            elif may_be_shared and not is_link(file) and any_length(file).is_dir():
                inside = look(path)
                found.environment += inside.environment if inside.users else [path]
                found.users += inside.users
            else:
                found.users.append(path)
        return found

    return look("") if prefix.is_dir() else Contents()


def _recorded(prefix: Path) -> set[str]:
    packages = [*installed.conda_packages(prefix).items(), *installed.pip_records(prefix)]
    paths = []
    for name, package in packages:
        files = installed.recorded_files(package)
        if files is None and not package.record.endswith(".json"):
            modules = installed.module_names(name, package)
            files = [f"{package.folder}{os.sep}{m}{end}" for m in modules for end in ("", ".py")]
        paths += files or []
    start = f"{prefix}{os.sep}"
    inside = (path.removeprefix(start) for path in paths if path.startswith(start))
    return {_key(path.replace(os.sep, "/")) for path in inside}


def _is_generated(prefix: Path, path: str) -> bool:
    if path == ".gitignore" and (prefix / path).is_file():
        # A venv's own ignores everything.
        text = (prefix / path).read_bytes()
        return re.fullmatch(rb"(#.*\n)*\*\s*|%s(/.*\n)*|" % _IGNORE_HEAD, text) is not None
    return bool(_UNRECORDED.fullmatch(path))


def _key(path: str) -> str:
    return path.lower() if os.name == "nt" else path


def _parents(path: str) -> list[str]:
    return [path[: slash.start()] for slash in re.finditer("/", path)]
