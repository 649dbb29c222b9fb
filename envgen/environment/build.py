"""Put the locked packages into an empty folder."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from envgen.base import prefix as layout
from envgen.base import process
from envgen.base.folders import data_folder
from envgen.base.locks import exclusive
from envgen.base.network import Network
from envgen.base.uv import UV
from envgen.base.versions import at_least
from envgen.bundle.record import LockedTarget
from envgen.catalog.stacks import BACKENDS
from envgen.catalog.systems import systems
from envgen.environment.location import require_habitable
from envgen.environment.pinned import write_pinned
from envgen.environment.pipinstall import ISOLATED, Pip
from envgen.environment.piplayer import install_packages
from envgen.environment.replacement import recover, replacing
from envgen.model.lock import PipPackage
from envgen.report import Reporter
from envgen.solve.conda import install_conda
from envgen.solve.uvtext import tool_failure

Copies = Mapping[str, Path] | None


def build_conda(
    target: LockedTarget,
    folder: Path,
    prefix: Path,
    network: Network,
    reporter: Reporter,
    bundle: Path | None = None,
    copies: Copies = None,
) -> None:
    """`folder` holds the target's generated files, and local packages' paths start at `bundle`."""
    _install_conda_layer(target, prefix, network, reporter)
    pip = Pip(target, prefix, network, reporter)
    _install_pip_layer(pip, target.lock.pip_after_conda, folder, bundle, copies)
    write_pinned(target, prefix)


def build_venv(
    target: LockedTarget,
    folder: Path,
    prefix: Path,
    network: Network,
    reporter: Reporter,
    bundle: Path | None = None,
    copies: Copies = None,
) -> None:
    base = _find_python(target.summary.python, prefix) or _fetch_python(target, network, reporter)
    reporter.step(f"Creating a venv on {base}")
    # Without -I, Python would take a venv.py in the working folder for its own.
    if not _quick_venv(base, prefix) and not process.run([base, "-I", "-m", "venv", prefix]).ok:
        # Debian's Python comes without the module that gives a venv its pip.
        command = [UV, "venv", "--no-config", "--no-project", "--allow-existing", "--seed"]
        variables = {**network.uv_variables(), **ISOLATED}
        result = process.run([*command, f"--python={base}", prefix], env=variables)
        if not result.ok:
            raise tool_failure("cannot create the venv", result, network)
    pip = Pip(target, prefix, network, reporter)
    _install_pip_layer(pip, target.lock.pip, folder, bundle, copies)


def _quick_venv(base: Path, prefix: Path) -> bool:
    """uv installs the pip that comes with a Python in a tenth of the time that pip itself takes."""
    where = "import ensurepip; print(ensurepip.__path__[0])"
    found = process.run([base, "-I", "-c", where])
    wheels = sorted(Path(found.stdout.strip(), "_bundled").glob("*.whl")) if found.ok else []
    if not wheels or not process.run([base, "-I", "-m", "venv", "--without-pip", prefix]).ok:
        return False
    install = [UV, "pip", "install", "--no-config", "--no-index", "--no-cache", "--no-deps"]
    python = f"--python={layout.python_of(prefix)}"
    return process.run([*install, python, *wheels], env=ISOLATED).ok


def _install_conda_layer(
    target: LockedTarget, prefix: Path, network: Network, reporter: Reporter
) -> None:
    packages, platform = target.lock.conda, target.spec.runs_on
    reporter.step(f"Installing {len(packages)} packages from conda-forge")
    install_conda(packages, platform, prefix, network, progress=reporter.shows_progress)
    # conda knows an environment by this file.
    (prefix / "conda-meta" / "history").touch()


def _install_pip_layer(
    pip: Pip, packages: Sequence[PipPackage], folder: Path, bundle: Path | None, copies: Copies
) -> None:
    backend = BACKENDS[pip.target.summary.backend]
    pip.reporter.step(f"Installing {backend} and the other pip packages")
    install_packages(pip, packages, bundle or folder, folder, copies or {})


def _find_python(version: str, prefix: Path) -> Path | None:
    if not at_least(version, systems().oldest_uv_python):
        return None
    options = ["--no-config", "--no-project", "--system", "--no-python-downloads"]
    # uv starts each Python that it finds, and a relative entry of PATH leads into the project.
    path = os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder).is_absolute())
    command = [UV, "python", "find", *options, f"cpython@{version}"]
    result = process.run(command, env={**ISOLATED, "PATH": path}, cwd=Path(UV).parent)
    found = Path(result.stdout.strip())
    # What the Microsoft Store's Python writes under AppData, no other program can see.
    is_from_store = "windowsapps" in result.stdout.lower()
    return found if result.ok and not is_from_store and not found.is_relative_to(prefix) else None


def _fetch_python(target: LockedTarget, network: Network, reporter: Reporter) -> Path:
    """The lock's conda layer, kept where venvs can share it."""
    files = " ".join(package.file for package in target.lock.conda)
    data_folder("python").mkdir(parents=True, exist_ok=True)
    # If envgen runs on the Store's Python, only the resolved path is one that others can see.
    folder = data_folder("python").resolve()
    base = folder / f"{target.summary.python}-{hashlib.sha256(files.encode()).hexdigest()[:8]}"
    require_habitable(base, venv=False)
    with exclusive(base, patience=600):
        recover(base, reporter)
        if not layout.is_conda(base):
            reporter.notice(
                f"This machine has no Python {target.summary.python}, so one goes in {base}."
            )
            with replacing(base, reporter):
                _install_conda_layer(target, base, network, reporter)
    return layout.python_of(base)
