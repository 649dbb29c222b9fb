"""Where an environment goes, so that `conda activate NAME` finds it."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from envgen.base import prefix as layout
from envgen.base import process
from envgen.base.wording import quoted
from envgen.errors import EnvgenError, InputError

_TOOLS = ("conda", "mamba", "micromamba")
_LONGEST_PREFIX = 255
_FOLDER_KEYS = ("envs_dirs", "envs directories")


def environment_folders(*, venv: bool) -> list[Path]:
    """Where environments are looked for by name, in order."""
    if venv:
        return [Path(os.environ.get("WORKON_HOME") or Path.home() / ".virtualenvs")]
    tool = conda_tool()
    # conda searches the last one too, if it is installed later.
    return list(dict.fromkeys([*(_folders_of(tool) if tool else ()), _conda_home() / "envs"]))


def named_prefix(name: str, folders: Sequence[Path]) -> Path:
    """The environment of this name, or where a new one would go."""
    existing = (folder / name for folder in folders if layout.is_environment(folder / name))
    fresh = (folder / name for folder in folders if _is_writable(folder))
    return (next(existing, None) or next(fresh, folders[-1] / name)).resolve()


def activation(prefix: Path) -> str | None:
    """The command that activates it. None where this machine has no tool for that."""
    if not layout.is_conda(prefix):
        script = quoted(layout.python_of(prefix).with_name("activate"))
        return script if os.name == "nt" else f". {script}"
    if (tool := conda_tool()) is None:
        return None
    command = next((each for each in reversed(_TOOLS) if each in tool.name), "conda")
    has_name = any((folder / prefix.name).resolve() == prefix for folder in _folders_of(tool))
    return f"{command} activate {quoted(prefix.name if has_name else prefix)}"


def require_habitable(prefix: Path, *, venv: bool) -> None:
    """conda writes the path, unquoted, into Python's own source and into its scripts."""
    separator = re.escape(os.pathsep)  # PATH could not hold it.
    in_conda = r"""'"$`\\""" if os.name != "nt" else ""
    if found := re.search(rf"[\x00-\x1f{separator}{'' if venv else in_conda}]", str(prefix)):
        a_venv = "" if venv or found[0] not in "'$" else ", or use --venv"
        raise InputError(
            f"Python cannot live in {str(prefix)!r}, because of the character {found[0]!r}",
            hint=f"choose a folder without it with --prefix{a_venv}",
        )
    if not venv and len(os.fsencode(prefix)) > _LONGEST_PREFIX:
        raise InputError(
            f"{prefix} is longer than the {_LONGEST_PREFIX} bytes that conda's packages allow",
            hint="choose a shorter one with --prefix",
        )


def conda_tool() -> Path | None:
    candidates = [os.environ.get("CONDA_EXE"), os.environ.get("MAMBA_EXE")]
    candidates += [shutil.which(tool) for tool in _TOOLS]
    # A relative path is the project's own file: Windows looks in the working folder first.
    found = (Path(path) for path in candidates if path)
    return next((path for path in found if path.is_absolute() and path.is_file()), None)


def _conda_home() -> Path:
    return Path.home() / ".conda"


def _conda_list() -> Path:
    return _conda_home() / "environments.txt"


def listed_environments() -> list[Path]:
    with contextlib.suppress(OSError, UnicodeError):
        return [Path(line) for line in _conda_list().read_text("utf-8").splitlines() if line]
    return []


def set_listed(prefix: Path, *, listed: bool) -> None:
    """Keep the list that `conda env list`, reticulate and editors read."""
    registry = _conda_list()
    with contextlib.suppress(OSError, UnicodeError):
        lines = registry.read_text(encoding="utf-8").splitlines() if registry.exists() else []
        if (str(prefix) in lines) == listed:
            return
        lines = [*lines, str(prefix)] if listed else [ln for ln in lines if ln != str(prefix)]
        registry.parent.mkdir(exist_ok=True)
        replacement = registry.with_name(f"{registry.name}.{os.getpid()}")
        replacement.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        replacement.replace(registry.resolve())


def _folders_of(tool: Path) -> list[Path]:
    try:
        info = json.loads(
            process.run([tool, "info", "--json"], cwd=tool.parent, timeout=120).stdout
        )
    except (EnvgenError, ValueError):
        return []
    return [Path(folder) for key in _FOLDER_KEYS for folder in info.get(key, [])]


def _is_writable(folder: Path) -> bool:
    """By trying: on Windows, os.access does not know about permissions."""
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    probe = existing / f".envgen-{os.getpid()}"
    try:
        probe.mkdir()
        probe.rmdir()
    except OSError:
        return False
    return True
