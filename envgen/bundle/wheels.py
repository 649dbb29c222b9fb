"""Build the wheel of a folder, a git checkout or a source archive, for a pack.

A wheel holds only what the package declares, and never the data, .git or settings beside it.
It also installs with no build tools, which a machine with no network could not fetch.
"""

from __future__ import annotations

import sys
import zipfile
from pathlib import Path

from packaging.utils import parse_wheel_filename

from envgen.base import process
from envgen.base.network import Network
from envgen.base.uv import UV
from envgen.bundle.record import LockedTarget
from envgen.errors import InputError, NoFitError, ToolError
from envgen.model.lock import PipPackage

_SYSTEM_TAGS = {"linux": "linux", "windows": "win", "macos": "macosx"}


def build_wheel(
    package: PipPackage, source: Path, target: LockedTarget, work: Path, network: Network
) -> Path:
    """Runs the package's build code. `work` is an empty folder."""
    # Without this, setuptools leaves a build folder in the user's project, and reuses a stale one.
    settings = work / "setuptools.cfg"
    places = f"[build]\nbuild_base = {work / 'build'}\n[egg_info]\negg_base = {work}\n"
    settings.write_text(places.replace("%", "%%"), encoding="utf-8")
    variables = {**network.uv_variables(), "DIST_EXTRA_CONFIG": str(settings), "PYTHONPATH": None}
    options = ["--wheel", "--no-config", "--no-sources", f"--python={_python_for(target)}"]
    command: process.Command = [UV, "build", *options, f"--out-dir={work}", source.absolute()]
    result = process.run(command, env=variables, cwd=work)
    if not result.ok:
        raise ToolError(
            f"cannot build {package.name} for the pack",
            solver_text=result.tail(),
            hint="mend its build, or add a wheel of it in its place",
        )
    wheel = next(work.glob("*.whl"))
    _require_fit(wheel, package, target)
    if source.is_dir():
        _require_own_files(wheel, source)
    return wheel


def _python_for(target: LockedTarget) -> str:
    """Compiled code needs the target's own Python. Plain code is the same from any."""
    options = ["--no-config", "--no-project", "--system", "--no-python-downloads"]
    found = process.run([UV, "python", "find", *options, f"cpython@{target.summary.python}"])
    return found.stdout.strip() if found.ok else sys.executable


def _require_fit(wheel: Path, package: PipPackage, target: LockedTarget) -> None:
    name, _, _, tags = parse_wheel_filename(wheel.name)
    if name != package.name:
        raise InputError(
            f"the source of {package.name} now builds a package named {name}",
            hint="`envgen update` locks it as it is now",
        )
    platform, python = target.platform, target.summary.python
    abis = ("none", "abi3", f"cp{python.replace('.', '')}", f"cp{python.replace('.', '')}m")
    is_for_system = wheel.name.endswith("-any.whl") or (
        wheel.name.endswith((platform.wheel_ending, "universal2.whl"))
        and any(_SYSTEM_TAGS[platform.os] in tag.platform for tag in tags)
    )
    if not is_for_system or not any(tag.abi in abis for tag in tags):
        raise NoFitError(
            f"{package.name} has compiled code, and this machine builds it for another target",
            details=[f"It built {wheel.name}."],
            hint=f"make the pack on {platform.title} with Python {python}, or add a wheel for that",
        )


def _require_own_files(wheel: Path, folder: Path) -> None:
    """Build tools follow links, and a clone can bring one that leads to a private file."""
    with zipfile.ZipFile(wheel) as archive:
        places = [root / name for name in archive.namelist() for root in (folder, folder / "src")]
    for place in places:
        if place.is_file() and not place.resolve().is_relative_to(folder.resolve()):
            raise InputError(
                f"{place} is a link out of its package, and would put another file in the pack",
                hint="remove the link, or put a copy of the file in its place",
            )
