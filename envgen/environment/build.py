"""Put the locked packages into an empty folder."""

from __future__ import annotations

import hashlib
import tempfile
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
from envgen.environment.pipinstall import ISOLATED, install_pip
from envgen.environment.replacement import recover, replacing
from envgen.report import Reporter
from envgen.solve.conda import install_conda
from envgen.solve.uvtext import tool_failure


def build_conda(
    target: LockedTarget, folder: Path, prefix: Path, network: Network, reporter: Reporter
) -> None:
    _install_conda_layer(target, prefix, network, reporter)
    _install_pip_layer(target, folder / "requirements-conda.txt", prefix, network, reporter)
    write_pinned(target, prefix)


def build_venv(
    target: LockedTarget, folder: Path, prefix: Path, network: Network, reporter: Reporter
) -> None:
    base = _find_python(target.summary.python, prefix) or _fetch_python(target, network, reporter)
    reporter.step(f"Creating a venv on {base}")
    is_made = _quick_venv(base, prefix)
    if not is_made and not process.run([base, "-m", "venv", prefix], env=ISOLATED).ok:
        # Debian's Python comes without the module that gives a venv its pip.
        command = [UV, "venv", "--no-config", "--allow-existing", "--seed", f"--python={base}"]
        result = process.run([*command, prefix], env=network.uv_variables())
        if not result.ok:
            raise tool_failure("cannot create the venv", result, network)
    _install_pip_layer(target, folder / "requirements.txt", prefix, network, reporter)


def _quick_venv(base: Path, prefix: Path) -> bool:
    """uv installs the pip that comes with a Python in a tenth of the time that pip itself takes."""
    where = "import ensurepip; print(ensurepip.__path__[0])"
    found = process.run([base, "-I", "-c", where])
    wheels = sorted(Path(found.stdout.strip(), "_bundled").glob("*.whl")) if found.ok else []
    bare: process.Command = [base, "-m", "venv", "--without-pip", prefix]
    if not wheels or not process.run(bare, env=ISOLATED).ok:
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
    target: LockedTarget, requirements: Path, prefix: Path, network: Network, reporter: Reporter
) -> None:
    reporter.step(f"Installing {BACKENDS[target.summary.backend]} and the other pip packages")
    install_requirements(target, requirements.parent, requirements, prefix, network, reporter)


def install_requirements(
    target: LockedTarget,
    folder: Path,
    requirements: Path,
    prefix: Path,
    network: Network,
    reporter: Reporter,
    into: Path | None = None,
) -> None:
    """`folder` holds the target's generated files. With `into`, the environment is left alone."""
    addresses = (folder / "conda-lock.yml").read_text(encoding="utf-8")
    versions = target.lock.pip_versions
    with tempfile.TemporaryDirectory(prefix="envgen-", ignore_cleanup_errors=True) as scratch:
        # Old source code builds only with the tools of its time.
        tools, limits = [name for name in ("setuptools", "wheel") if name in versions], None
        if tools and target.spec.as_of:
            limits = Path(scratch, "build.txt").resolve()
            limits.write_text("".join(f"{name}<={versions[name]}\n" for name in tools))
        install_pip(
            requirements,
            layout.python_of(prefix),
            network,
            uses_uv=at_least(target.summary.python, systems().oldest_uv_python),
            setuptools=versions.get("setuptools"),
            build_limits=limits,
            into=into,
            folders="url: file:" in addresses,
            progress=reporter.shows_progress,
        )


def _find_python(version: str, prefix: Path) -> Path | None:
    if not at_least(version, systems().oldest_uv_python):
        return None
    options = ["--no-config", "--no-project", "--system", "--no-python-downloads"]
    result = process.run([UV, "python", "find", *options, f"cpython@{version}"])
    found = Path(result.stdout.strip())
    return found if result.ok and not found.is_relative_to(prefix) else None


def _fetch_python(target: LockedTarget, network: Network, reporter: Reporter) -> Path:
    """The lock's conda layer, kept where venvs can share it."""
    files = " ".join(package.file for package in target.lock.conda)
    base = (
        data_folder("python")
        / f"{target.summary.python}-{hashlib.sha256(files.encode()).hexdigest()[:8]}"
    )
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
