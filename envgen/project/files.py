"""Find the file that lists a project's packages, and read it. None of its code is run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from envgen.base.textfile import read_text
from envgen.base.yamlfile import Node, parse_yaml, read_yaml_text
from envgen.errors import InputError
from envgen.project.lines import Line, listed_lines, pip_lines
from envgen.project.setupfiles import setup_cfg_lines, setup_py_lines
from envgen.project.tomlfiles import pipfile_lines, pyproject_lines

MAX_LINES = 2000
# In a folder, best first.
_LIKELY = (
    r"(environment|env|conda).*gpu.*\.ya?ml",
    r"requirements.*gpu.*\.txt",
    r"environment\.ya?ml",
    r"requirements\.txt",
    r"pyproject\.toml",
    r"pipfile",
    r"setup\.cfg",
    r"setup\.py",
    r"requirements(?!.*(dev|test|doc|lint)).*\.(txt|in)",
    r"requirements/(base|main|common|prod\w*|default|requirements)\.(txt|in)",
    r"(?!envgen|conda-lock|\.)[^/]*\.ya?ml",
)
_NOT_READ = {
    "pipfile.lock": "Pipfile",
    "poetry.lock": "pyproject.toml",
    "uv.lock": "pyproject.toml",
}


class _NoPackages(InputError):
    pass


def project_files(folder: Path) -> list[Path]:
    """Those in the folder that may list its packages, best first."""
    try:
        paths = sorted([*folder.glob("*"), *folder.glob("requirements/*")])
        named = {p.relative_to(folder).as_posix().lower(): p for p in paths if p.is_file()}
    except OSError as error:
        raise InputError(
            f"cannot read {folder}: {error.strerror}", hint="check the path"
        ) from error
    ranked = (path for like in _LIKELY for name, path in named.items() if re.fullmatch(like, name))
    found = [path for path in dict.fromkeys(ranked) if _may_list_packages(path)]
    if not found:
        raise InputError(
            f"found no list of packages in {folder}",
            hint="name its requirements, environment.yml, pyproject.toml, Pipfile or setup.py",
        )
    return found


def _may_list_packages(path: Path) -> bool:
    try:
        if path.suffix.lower() in (".yml", ".yaml"):
            return _is_environment(read_text(path))
    except InputError:
        return False
    try:
        return bool(read_project_file(path))
    except InputError as error:
        # A broken one is for the user to hear of.
        return not isinstance(error, _NoPackages)


def read_project_file(path: Path) -> list[Line]:
    lines = list(_lines(path))
    if not any(line.kind in ("pip", "conda", "optional") for line in lines):
        raise _NoPackages(f"{path} lists no packages", hint="check that it was saved whole")
    if len(lines) > MAX_LINES:
        raise InputError(
            f"{path} lists more than the limit of {MAX_LINES} packages",
            hint="list only the packages that the project imports",
        )
    return lines


def _lines(path: Path) -> Iterator[Line]:
    name, suffix = path.name.lower(), path.suffix.lower()
    if name in _NOT_READ:
        raise InputError(
            f"envgen does not read {path.name}", hint=f"give the {_NOT_READ[name]} beside it"
        )
    if suffix in (".yml", ".yaml"):
        return _environment(path)
    text = read_text(path)
    if name.startswith("pipfile") or re.search(r"(?m)^\[packages\]", text):
        return pipfile_lines(path, text)
    readers = {".toml": pyproject_lines, ".py": setup_py_lines, ".cfg": setup_cfg_lines}
    if suffix in readers:
        return readers[suffix](path, text)
    if _is_environment(text):
        return _environment(path, text if name == "-" else None)
    return listed_lines(path, text, set())


def _is_environment(text: str) -> bool:
    return bool(re.search(r"(?im)^ ?dependencies: *(?:\[|(?:#.*)?\n(?:\s*#.*\n)*\s*- )", text))


def _environment(path: Path, text: str | None = None) -> Iterator[Line]:
    root = parse_yaml(text or read_yaml_text(path), str(path)).value
    keys = {key.lower(): node for key, node in root.items()} if isinstance(root, dict) else {}
    if "dependencies" not in keys:
        raise InputError(
            f"{path} has no dependencies: key", hint="give a conda environment.yml or a pip list"
        )
    seen: set[Path] = set()
    for key, node in keys.items():
        for item in _items(node) if key in ("dependencies", "channels") else [node]:
            where = f"{path}:{item.line}"
            if key == "dependencies":
                yield from _dependency(item, path, seen)
            elif key in ("channels", "name") and isinstance(item.value, str):
                yield Line(where, "channel" if key == "channels" else "name", item.value.strip())
            else:
                yield Line(where, "other", f"{key}:")


def _dependency(node: Node, path: Path, seen: set[Path]) -> Iterator[Line]:
    where = f"{path}:{node.line}"
    if isinstance(node.value, str):
        # YAML folds the lines that are indented under an entry into it.
        if folded := re.match(r"(\S+) +- ", node.value):
            raise InputError(
                f"{where}: the lines indented under {folded[1][:40]!r} are not a list",
                hint="write `- pip:`, with a colon, or indent them as the others are",
            )
        yield Line(where, "conda", node.value.strip())
        return
    if not isinstance(node.value, dict) or [key.lower() for key in node.value] != ["pip"]:
        raise InputError(f"{where}: expected a package or pip:", hint="check this line")
    for item in _items(next(iter(node.value.values()))):
        if not isinstance(item.value, str):
            raise InputError(f"{path}:{item.line}: expected a requirement", hint="check this line")
        yield from pip_lines(item.value, f"{path}:{item.line}", path, seen, in_environment=True)


def _items(node: Node) -> list[Node]:
    items = node.value if isinstance(node.value, list) else [node]
    return [item for item in items if item.value is not None]
