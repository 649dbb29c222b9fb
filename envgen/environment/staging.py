"""Install some of a lock's packages into a folder of their own, made for their final place."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from envgen.base import installed, process
from envgen.base.folders import any_length, is_link
from envgen.base.network import Network
from envgen.bundle.record import LockedTarget
from envgen.bundle.runtime import HOOK
from envgen.environment.amendment import Amendment, inside
from envgen.environment.job import Job
from envgen.environment.pipinstall import Pip
from envgen.environment.piplayer import install_packages
from envgen.errors import ToolError
from envgen.report import Reporter
from envgen.solve.conda import install_conda


def stage_conda(
    names: Collection[str],
    target: LockedTarget,
    amendment: Amendment,
    network: Network,
    reporter: Reporter,
) -> dict[str, Path]:
    """The staged files, by their paths in the environment."""
    if not names:
        return {}
    place = amendment.work / "conda"
    # Where a pure Python package goes depends on the Python beside it.
    packages = [p for p in target.lock.conda if p.name in names or p.name == "python"]
    install_conda(
        packages,
        target.spec.runs_on,
        place,
        network,
        progress=reporter.shows_progress,
        link_scripts=False,
        made_for=amendment.prefix,
    )
    staged = (package for name, package in installed.conda_packages(place).items() if name in names)
    files = [file for p in staged for file in (p.record, *(installed.recorded_files(p) or ()))]
    return _by_path(
        [file for file in files if os.path.lexists(any_length(Path(file)))], place, amendment
    )


def stage_pip(
    names: Collection[str], job: Job, amendment: Amendment, network: Network, reporter: Reporter
) -> dict[str, Path]:
    if not names:
        return {}
    place, target = amendment.work / "pip", job.place.target
    packages = [package for package in target.lock.pip if package.name in names]
    pip = Pip(target, amendment.prefix, network, reporter, into=place)
    install_packages(pip, packages, job.bundle, job.folder if HOOK in names else None, {})
    root = str(any_length(place))
    found = (Path(at, name) for at, _, files in os.walk(root) if at != root for name in files)
    return _by_path([str(place / file.relative_to(root)) for file in found], place, amendment)


def _by_path(files: Collection[str], place: Path, amendment: Amendment) -> dict[str, Path]:
    prefix, found = amendment.prefix, {}
    for file in map(Path, files):
        final = prefix / file.relative_to(place)
        if (path := inside(prefix, final)) is None:
            link = next(filter(is_link, final.parents))
            raise ToolError(
                f"a package belongs in {link}, which is a link that leads out of the environment",
                hint="move the link away, and run this command again",
            )
        found[path] = file
    return found


def run_link_scripts(names: Collection[str], prefix: Path, reporter: Reporter) -> None:
    """A few conda packages finish their own installing, such as by listing their plug-ins."""
    windows = os.name == "nt"
    for name in sorted(names):
        script = prefix / (
            f"Scripts/.{name}-post-link.bat" if windows else f"bin/.{name}-post-link.sh"
        )
        if script.is_file():
            path = os.pathsep.join([str(script.parent), os.environ.get("PATH", os.defpath)])
            cmd = [os.environ.get("COMSPEC", "cmd"), "/d", "/c"]
            shell = cmd if windows else [shutil.which("bash") or "/bin/sh"]
            variables = {"PREFIX": str(prefix), "PKG_NAME": name, "PATH": path}
            if not process.run([*shell, script], env=variables, cwd=prefix).ok:
                reporter.warning(f"The last step of installing {name} failed: {script}.")
