"""The layout of an installed environment, conda's or a venv."""

from __future__ import annotations

import os
from pathlib import Path

# The end of the path of R's settings. R rewrites two of them whenever its environment is activated.
R_SETTINGS = f"{os.sep}R{os.sep}etc"


def is_conda(prefix: Path) -> bool:
    return (prefix / "conda-meta").is_dir()


def is_environment(prefix: Path) -> bool:
    return is_conda(prefix) or (prefix / "pyvenv.cfg").is_file()


def python_of(prefix: Path) -> Path:
    if os.name != "nt":
        return prefix / "bin" / "python"
    return prefix / "python.exe" if is_conda(prefix) else prefix / "Scripts" / "python.exe"


def program_folders(prefix: Path) -> list[Path]:
    """What activating puts on PATH."""
    if os.name != "nt" or not is_conda(prefix):
        return [python_of(prefix).parent]
    inside = ("Library/mingw-w64/bin", "Library/usr/bin", "Library/bin", "Scripts", "bin")
    return [prefix, *(prefix / folder for folder in inside)]


def site_packages(prefix: Path) -> list[Path]:
    found = [*prefix.glob("lib/python3*/site-packages"), prefix / "Lib" / "site-packages"]
    # conda links lib/python3.1 to lib/python3.10.
    return sorted({path.resolve() for path in found if path.is_dir()})
