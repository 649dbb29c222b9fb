"""Start a command as if its environment had been activated."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from envgen.base import prefix as layout
from envgen.base import process
from envgen.base.wording import quoted
from envgen.bundle.finding import command_for
from envgen.environment.activation import activated
from envgen.errors import EnvgenError, ExitCode, InputError

# A script whose first lines name its own Python, or pyenv's or asdf's stand-in for one.
_OWN_PYTHON = re.compile(
    rb"#! *(?!\S*/env +(-S +)?python3?\s)[^\n]*\bpython|#!.*\n'''exec'"
    rb"|(?s:#!.*(pyenv|asdf-plugin: python))"
)
_PYTHON_ITSELF = re.compile(r"(?i)(pythonw?|pyw?|pip)[\d.]*(\.exe)?")
# These are written in Python, and look after environments from outside.
_MANAGERS = ("envgen", "conda", "mamba", "micromamba", "uv", "uvx", "pipx")


def command_in(
    prefix: Path, command: Sequence[str | os.PathLike[str]], bundle: Path
) -> tuple[list[str], process.Variables]:
    """The command with its program found, and the variables to start it with."""
    folders = [*map(str, layout.program_folders(prefix)), *os.get_exec_path()]
    name, *arguments = (os.fspath(word) for word in command)
    is_conda = layout.is_conda(prefix)
    variables: process.Variables = {
        "PATH": os.pathsep.join(folders),
        "CONDA_PREFIX": str(prefix) if is_conda else None,
        "VIRTUAL_ENV": None if is_conda else str(prefix),
        "PYTHONHOME": None,
        "RETICULATE_PYTHON": str(layout.python_of(prefix)),
    }
    if is_conda:
        variables = activated(prefix, variables)
        folders = (variables["PATH"] or "").split(os.pathsep)
    program = _program(name, folders, bundle)
    require_plain_for_batch(program, arguments)
    is_outside = not _has_folder(name) and not Path(program).is_relative_to(prefix)
    if is_outside and _is_another_pythons(Path(program)):
        raise _cannot_start(
            f"{name} is not in the environment, and {program} would run on another Python",
            f"`{command_for('add', bundle, 'PACKAGE')}` adds the package that has it; "
            f"to run that one all the same, give its whole path",
            ExitCode.NOT_FOUND,
        )
    return [program, *arguments], variables


def require_plain_for_batch(program: str, arguments: Sequence[str]) -> None:
    """cmd reads a batch file's arguments as commands. Only one with a space is given in quotes."""
    for word in arguments if program.lower().endswith((".bat", ".cmd")) else ():
        if sign := re.search(r'["%\r\n]' if " " in word else r'["%\r\n&|<>^]', word):
            raise InputError(
                f"{program} is a batch file, and cmd would act on the {sign[0]!r} in {word!r}",
                hint="run the program that it starts, or give that value in a file",
            )


def _has_folder(name: str) -> bool:
    return os.sep in name or "/" in name


def _program(name: str, folders: Sequence[str], bundle: Path) -> str:
    """As a shell finds it. Windows itself would look beside envgen's own Python first."""
    endings = [""]
    if os.name == "nt":
        known = os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")
        endings = [""] if Path(name).suffix.lower() in known else known
    places = [name] if _has_folder(name) else [f"{each or '.'}{os.sep}{name}" for each in folders]
    files = [place + end for place in places for end in endings if Path(place + end).is_file()]
    if found := next((file for file in files if os.access(file, os.X_OK)), None):
        return found
    hint = f"check its name; `{command_for('add', bundle, 'PACKAGE')}` adds a package"
    if name.endswith(".py"):
        hint = command_for("run", bundle, "python", quoted(name))
    if files:
        raise _cannot_start(f"{name} cannot be run", hint, ExitCode.CANNOT_RUN)
    absent = f"{name} was not found in the environment or on PATH"
    raise _cannot_start(absent, hint, ExitCode.NOT_FOUND)


def _is_another_pythons(program: Path) -> bool:
    if program.stem.lower() in _MANAGERS:
        return False
    if _PYTHON_ITSELF.fullmatch(program.name):
        return True
    try:
        with program.open("rb") as opened:
            start = opened.read(2**10)
            # On Windows, a Python tool is a small program with a zipped __main__.py in it.
            rest = opened.read(2**18) if start.startswith(b"MZ") else b""
    except OSError:
        return False
    is_launcher = b"__main__.py" in rest or program.with_name(f"{program.stem}-script.py").is_file()
    return is_launcher or _OWN_PYTHON.match(start) is not None


def _cannot_start(message: str, hint: str, status: ExitCode) -> EnvgenError:
    error = EnvgenError(message, hint=hint)
    error.exit_code = status
    return error
